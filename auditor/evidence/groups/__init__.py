"""Images of one object, person or shoot, where nobody has said which those are."""
