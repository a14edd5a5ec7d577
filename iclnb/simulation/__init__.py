"""Training on real prompts. It never imports `iclnb.theory`, as each is the other's check.

Data flows one way: a problem gives a source of prompts (`sampling`), a trainer fits a model to it
(`attention`, `networks`, `baselines`), and `scoring` measures that model. `simulator` joins them.
"""
