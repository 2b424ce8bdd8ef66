//! Orderings of the assembler's events.
