"""The turn loop: model, calls, results, model. It emits events and never prints."""
