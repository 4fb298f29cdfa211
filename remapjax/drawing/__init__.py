"""Drawing helpers that experiments share. They know no science."""
