"""How one web process keeps any caller from using it up."""
