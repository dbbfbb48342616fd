"""Other products that do a part of the same work, run beside ours and tuned in their own favour."""
