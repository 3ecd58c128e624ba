# The extension module, which only a wheel has. It finds the rest in samebits/_home.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)
nanobind_add_module(_core STABLE_ABI NOMINSIZE samebits/_arrays.cpp samebits/_core.cpp)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/properties/include)
target_link_libraries(_core PRIVATE samebits_headers fmt::fmt-header-only ${CMAKE_DL_LIBS})
install(TARGETS _core DESTINATION samebits COMPONENT harness)
