# The simulated NVML library, its sysfs tree, its test job and its scenarios.
set(sim_output ${CMAKE_BINARY_DIR}/lib/gputape/sim)

# As with the real driver, its callers declare the C interface with enums of their own.
if(GPUTAPE_SANITIZE MATCHES undefined)
  add_compile_options(-fno-sanitize=function)
endif()

add_library(sim_model STATIC
  model/cards.cpp
  model/load_history.cpp
  model/machine.cpp
  model/replay_parser.cpp
  model/scenario.cpp
  model/scenario_file.cpp
  model/scenario_parser.cpp
  model/scheduler.cpp
  model/shared_state.cpp
  model/stream.cpp
  model/trace.cpp
  model/trace_file.cpp)
target_compile_features(sim_model PUBLIC cxx_std_20)
target_include_directories(sim_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(sim_model PRIVATE gputape_json Threads::Threads ${CMAKE_DL_LIBS})

function(add_sim_objects target)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PUBLIC sim_model)
endfunction()

# Loading libstdc++.so would add over 1 MiB to the monitor whose memory is being measured.
function(add_sim_library target name directory)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${directory}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:--gc-sections
    LINKER:-z,nodelete
    $<$<BOOL:${GPUTAPE_HAS_STATIC_LIBSTDCXX}>:-static-libstdc++>)
endfunction()

add_sim_objects(sim_sensors nvml/driver.cpp nvml/sensors.cpp)
add_sim_objects(sim_nvml_common
  nvml/constant_api.cpp
  nvml/events.cpp
  nvml/gauge_api.cpp
  nvml/identity_api.cpp
  nvml/processes.cpp
  nvml/samples_api.cpp
  nvml/system_api.cpp)
add_sim_objects(sim_nvml_process_v1 nvml/process_v1_api.cpp)
add_sim_objects(sim_nvml_since_430 nvml/gpm_api.cpp nvml/mig_api.cpp nvml/since_430_api.cpp)
add_sim_objects(sim_workload job/workload.cpp)

add_sim_library(sim_nvml nvidia-ml.so.1 ${sim_output} nvml/series_590.cpp)
target_link_libraries(sim_nvml PRIVATE sim_sensors sim_nvml_common sim_nvml_process_v1 sim_nvml_since_430)

if(GPUTAPE_BUILD_TESTS)
  add_sim_library(sim_nvml_legacy nvidia-ml.so.1 ${sim_output}/legacy nvml/series_430.cpp)
  target_link_libraries(sim_nvml_legacy PRIVATE sim_sensors sim_nvml_common sim_nvml_process_v1)
  add_sim_library(sim_nvml_r535 nvidia-ml.so.1 ${sim_output}/r535 nvml/series_535.cpp)
  target_link_libraries(sim_nvml_r535 PRIVATE sim_sensors sim_nvml_common sim_nvml_since_430)
  add_library(gputape-hostfaults MODULE host_faults.cpp)
  target_link_libraries(gputape-hostfaults PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(gputape-hostfaults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${sim_output})
endif()

add_sim_library(sim_job_library gputape-simjob.so ${sim_output} job/simjob.cpp)
target_link_libraries(sim_job_library PRIVATE sim_workload)

add_executable(gputape-sim job/main.cpp job/step_parser.cpp job/step_runner.cpp job/truth.cpp
  sysfs/folder.cpp sysfs/metrics_table.cpp sysfs/tree.cpp)
target_link_libraries(gputape-sim PRIVATE sim_sensors sim_workload gputape_json)
target_link_options(gputape-sim PRIVATE
  LINKER:--gc-sections $<$<BOOL:${GPUTAPE_HAS_STATIC_LIBSTDCXX}>:-static-libstdc++>)
set_target_properties(gputape-sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${sim_output})

file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.json)
file(MAKE_DIRECTORY ${sim_output}/scenarios)
foreach(scenario IN LISTS scenarios)
  configure_file(${scenario} ${sim_output}/scenarios COPYONLY)
endforeach()

install(TARGETS sim_nvml sim_job_library gputape-sim DESTINATION ${GPUTAPE_PRIVATE_DIR}/sim)
install(FILES ${scenarios} DESTINATION ${GPUTAPE_PRIVATE_DIR}/sim/scenarios)

foreach(target sim_model sim_sensors sim_nvml_common sim_nvml_since_430 gputape-sim)
  gputape_compile_quickly(${target})
endforeach()
