"""The code that runs inside the sandbox. It imports the standard library, and pypdfium2 for PDFs."""
