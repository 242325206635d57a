"""Scoring answers against a known truth, and printing the scores as a table."""

import numpy as np

SEEDS = 4


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def covers(interval, truth):
    return np.mean((interval[0] <= truth) & (truth <= interval[1]))


def show(title, columns, worlds, trial, seeds=SEEDS):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, world in worlds.items():
        figures = np.mean([trial(world, np.random.default_rng(seed)) for seed in range(seeds)], 0)
        print(f"| {name} | {' | '.join(f'{one:.3f}' for one in figures)} |", flush=True)
