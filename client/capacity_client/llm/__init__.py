"""An HTTP client for the `openai` and `anthropic` SDKs, which admits each call and settles its usage."""
