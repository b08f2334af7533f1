"""What a provider, a model, a transport and a store must offer."""
