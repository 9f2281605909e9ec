"""The online `Agent`: its learners, replay buffer and change detection."""
