"""What the words in answers mean, for the OpenAPI document and the manual's reference."""
