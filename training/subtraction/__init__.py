"""The network of the stage `subtraction`: its samples, its batches and its layers."""
