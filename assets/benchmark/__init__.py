"""The benchmark's assets: tasks, baselines, models' answers, the leaderboard and exports."""
