add_executable(findings-scenarios
  distractors.cpp
  healthy_plan.cpp
  job_memory.cpp
  job_script.cpp
  machine_script.cpp
  main.cpp
  recording.cpp
  troubles.cpp
  virtual_clock.cpp
  waiting_troubles.cpp)
target_link_libraries(findings-scenarios PRIVATE gputape_recorder sim_job_library sim_model)
target_compile_definitions(findings-scenarios PRIVATE GPUTAPE_SIM_NVML="$<TARGET_FILE:sim_nvml>")
gputape_compile_quickly(findings-scenarios)
add_dependencies(findings-scenarios sim_nvml)
# Fused multiplications round differently, and a seed must mean the same on every processor.
target_compile_options(findings-scenarios PRIVATE -ffp-contract=off)
# The libraries must find its clock_gettime before glibc's.
set_target_properties(findings-scenarios PROPERTIES ENABLE_EXPORTS ON)
