"""The source of the exported node, which node_file.py joins into one file.

These modules run on the ROS distribution's Python, 3.10 or later. They may import each other,
the standard library and ROS packages, but no other part of qrover.
"""
