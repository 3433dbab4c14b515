add_executable(slipway_bench main.cpp peaks.cpp)
target_include_directories(slipway_bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(slipway_bench PRIVATE slipway_engine)
set_target_properties(slipway_bench PROPERTIES UNITY_BUILD OFF)
