"""The wire of conversation items, which OpenAI, xAI and Qwen each speak in a dialect of their own."""
