"""The ROS 2 node, and the child process that runs its navigator."""
