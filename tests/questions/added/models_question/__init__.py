"""This is the smallest whole question: it counts each model's episodes."""
