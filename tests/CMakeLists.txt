find_package(GTest REQUIRED)

# tests/LAYER becomes the program LAYER_tests. Test code is not optimized, since compiling it is the larger cost.
foreach(layer IN LISTS SLIPWAY_LAYERS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    add_executable(${layer}_tests ${sources})
    target_compile_options(${layer}_tests PRIVATE -O0)
    target_include_directories(${layer}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${layer}_tests PRIVATE slipway_${layer} GTest::gtest_main)
    add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1)
  endif()
endforeach()

add_executable(dump_logits tools/dump_logits.cpp)
target_link_libraries(dump_logits PRIVATE slipway_engine)

add_library(io_faults MODULE tools/io_faults.cpp)
target_link_libraries(io_faults PRIVATE ${CMAKE_DL_LIBS})
