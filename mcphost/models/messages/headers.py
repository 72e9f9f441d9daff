"""The headers that every request to the Messages API needs, and to its list of models."""

from mcphost.models.providers import Provider


def messages_headers(provider: Provider) -> dict[str, str]:
    headers = {"anthropic-version": "2023-06-01"}
    if not provider.key:
        return headers
    headers["x-api-key"] = provider.key
    if provider.name != "anthropic":  # some others that serve this API read a key only in their usual place
        headers["Authorization"] = f"Bearer {provider.key}"
    return headers
