"""What the user gave, made uniform once. Every third-party quirk stays here."""
