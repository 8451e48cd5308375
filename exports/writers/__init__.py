"""Writing pictures, videos, sound and arrays, for any kind of export."""
