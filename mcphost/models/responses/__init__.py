"""The Responses API, used statelessly: nothing is stored at the provider, so reasoning is replayed."""
