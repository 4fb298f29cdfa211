"""An actor-critic with plastic place fields, beside frozen ones and a control."""
