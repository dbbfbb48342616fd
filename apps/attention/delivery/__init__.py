"""Webhooks and notifications: who gets them, and how they are sent."""
