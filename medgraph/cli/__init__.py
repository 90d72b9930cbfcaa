"""EffectOptions in, text out."""
