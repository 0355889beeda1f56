"""The UrbanWell benchmark: tasks drawn from a store, baselines, evaluation and scores.

panel (the store as arrays) -> drawing (tasks) -> versions -> baselines, evaluation -> scores -> leaderboard
"""
