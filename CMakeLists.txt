cmake_minimum_required(VERSION 3.28)
project(slipway VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Without contraction the compiler never fuses a multiply and an add by itself, so results are as written.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
# Most compile time goes into the same library headers, which a unity build reads once for a batch of sources.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(pcre2 REQUIRED COMPONENTS 8BIT)
find_package(prometheus-cpp REQUIRED)
find_package(Threads REQUIRED)
find_package(utf8proc REQUIRED)
# cpp-httplib's own CMake package switches on TLS and zstd, which the server does not use and which slow the build.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
# minizip's asks for the headers of every compressor, which only its own build needs.
find_path(MINIZIP_INCLUDE_DIR mz_zip.h PATH_SUFFIXES minizip REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)

include(cmake/embed.cmake)
include(cmake/layers.cmake)

# From the bottom up: a layer may include only those before it. tools/lint.py reads this list.
add_layer(base CURL::libcurl fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads)
add_layer(kernels hwy::hwy)
add_layer(tensor)
add_layer(model)
add_layer(text PCRE2::8BIT utf8proc::utf8proc)
add_layer(formats ${MINIZIP_LIBRARY})
add_layer(store)
add_layer(convert)
add_layer(engine)
add_layer(chat)
add_layer(measure)
add_layer(jobs)
add_layer(release)
add_layer(web prometheus-cpp::core)
add_layer(cli CLI11::CLI11)

target_compile_definitions(slipway_base PUBLIC SLIPWAY_VERSION="${PROJECT_VERSION}")
target_include_directories(slipway_formats SYSTEM PRIVATE ${MINIZIP_INCLUDE_DIR})
target_include_directories(slipway_web SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
# These two hold a whole header-only library each.
set_source_files_properties(src/cli/program.cpp src/web/http_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
include(cmake/kernels.cmake)
include(cmake/commands.cmake)

add_executable(slipway src/main.cpp)
target_link_libraries(slipway PRIVATE slipway_cli)

option(SLIPWAY_DEVELOPER "Define the test and benchmark targets" ON)
if(SLIPWAY_DEVELOPER)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
