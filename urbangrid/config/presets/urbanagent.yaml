# UrbanAgent's setting. The paper's places are not published, so these are a seeded sample of the world.
output: urbanagent
years: [2020]
sources:
  population: worldpop_2000_2020_mosaic
  co2: {provider: odiac, series: ODIAC2023, months: all}
  buildings: globfp
profile:
  regions:
    sample: 2000
    unseen_countries: [JPN, NOR, MDG, MEX]
    unseen_sample: 200
  targets: [co2_total_t, population, gdp_usd]
  seed: 0
  # As it stands, text comes from land use and the agents are light. The paper uses models for both:
  # captions: {model: Qwen/Qwen3-VL-4B-Instruct, min_clip_score: 0.6}
  # model: Qwen/Qwen3-VL-4B-Instruct
  ablations:
    thresholds: [[0.2, 0.8, 0.15], [0.6, 1.6, 0.35]]
    rounds: [1, 3, 7]
