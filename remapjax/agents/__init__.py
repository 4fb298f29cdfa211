"""Agents that go beyond the two papers, built from their kernels. They work under `vmap`."""

from remapjax.agents.actor_critic import Outcome, actor_critic
from remapjax.agents.gated import LEARNERS, Gated, context_gated_td
from remapjax.agents.learning import Agent

__all__ = ["LEARNERS", "Agent", "Gated", "Outcome", "actor_critic", "context_gated_td"]
