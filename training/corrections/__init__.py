"""The networks that mend flaws: their shots, the simulated clicks on those, and their fit."""
