"""Anthropic's Messages API, which llama.cpp and some gateways serve too."""
