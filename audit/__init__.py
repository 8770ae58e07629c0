"""An attack on Oddfellows' own privacy claims. docs/audit.md gives the method."""
