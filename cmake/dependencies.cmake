# An installed copy is used where there is one; otherwise a pinned release is fetched.
include(FetchContent)

find_package(Threads REQUIRED)

# Only the headers of these are used, so the library needs none of them at run time.
function(restride_find_headers variable header name repository tag subdirectory)
  find_path(${variable} ${header})
  if(NOT ${variable})
    FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON
                         SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(${variable} ${${name}_SOURCE_DIR}/${subdirectory} PARENT_SCOPE)
  endif()
endfunction()

restride_find_headers(RESTRIDE_HIGHWAY_INCLUDE_DIR hwy/highway.h restride_highway
                      https://github.com/google/highway 1.4.0 .)
restride_find_headers(RESTRIDE_FMT_INCLUDE_DIR fmt/format.h restride_fmt
                      https://github.com/fmtlib/fmt 9.1.0 include)
restride_find_headers(RESTRIDE_DLPACK_INCLUDE_DIR dlpack/dlpack.h restride_dlpack
                      https://github.com/dmlc/dlpack v1.1 include)
if(RESTRIDE_ONNX)
  restride_find_headers(RESTRIDE_PROTOZERO_INCLUDE_DIR protozero/varint.hpp restride_protozero
                        https://github.com/mapbox/protozero v1.7.1 include)
endif()
