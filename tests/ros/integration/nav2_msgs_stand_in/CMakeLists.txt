# Generates type support for NavigateToPose alone, since nav2_msgs has no wheel.
cmake_minimum_required(VERSION 3.20)
project(nav2_msgs)
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
rosidl_generate_interfaces(nav2_msgs action/NavigateToPose.action DEPENDENCIES geometry_msgs)
ament_package()
