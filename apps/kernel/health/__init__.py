"""What is known of each resource's condition. It holds work back; it never permits any."""
