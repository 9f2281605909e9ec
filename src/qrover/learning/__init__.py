"""The loop, the learners and the policy."""
