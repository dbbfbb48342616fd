"""The attention center, the parts of the home page, and webhooks and channels."""
