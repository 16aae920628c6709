"""The hardware check: what runs its parts, and what they share."""
