"""TRL's own reward functions, as a user's file would bring them. trl_rewards.py and test/long/trl-rewards.test.js both read it."""

from trl.rewards import accuracy_reward, get_repetition_penalty_reward, get_soft_overlong_punishment, think_format_reward  # noqa: F401

repetition = get_repetition_penalty_reward(ngram_size=2)
overlong = get_soft_overlong_punishment(max_completion_len=40, soft_punish_cache=30)
