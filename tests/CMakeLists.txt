find_package(GTest REQUIRED)

# tests/LAYER becomes the program LAYER_tests. Test code is not optimized, since compiling it is the larger cost.
add_custom_target(unit_tests)
foreach(layer IN LISTS SLIPWAY_LAYERS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    add_executable(${layer}_tests EXCLUDE_FROM_ALL ${sources})
    target_compile_options(${layer}_tests PRIVATE -O0)
    target_include_directories(${layer}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${layer}_tests PRIVATE slipway_${layer} GTest::gtest_main)
    add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1)
    add_dependencies(unit_tests ${layer}_tests)
  endif()
endforeach()
# All run under the sanitizers. These also run as the program is built, since their bits depend on that.
set_target_properties(kernels_tests engine_tests PROPERTIES EXCLUDE_FROM_ALL OFF)

add_executable(dump_logits tools/dump_logits.cpp)
target_link_libraries(dump_logits PRIVATE slipway_engine)

add_library(io_faults MODULE tools/io_faults.cpp)
target_link_libraries(io_faults PRIVATE ${CMAKE_DL_LIBS})

option(SLIPWAY_SANITIZE "Tune an unoptimized build with sanitizers for the unit tests" OFF)
if(SLIPWAY_SANITIZE)
  # Only the SIMD target of this CPU. The optimized build runs the kernels' tests on every target.
  target_compile_options(slipway_kernels PRIVATE -march=native -DHWY_COMPILE_ONLY_STATIC)
endif()

add_subdirectory(fuzz EXCLUDE_FROM_ALL)
