"""Arrays, Arrow conversion, the compiler and numerical helpers. Nothing here knows of a study."""
