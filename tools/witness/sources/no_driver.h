// Lets CUTLASS's host code run with no GPU. Each tensor map that it asks for is printed as a line of JSON.
#pragma once
#define CUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL
#include <cuda.h>

#include <cstdio>
#include <cstring>

// Stands for the address of the numbered buffer.
template <typename T>
T* placeholder(unsigned long long buffer) { return reinterpret_cast<T*>((0xB0 + buffer) << 40); }

template <typename T>
void print_list(const char* key, const T* values, unsigned count) {
  printf("\"%s\": [", key);
  for (unsigned i = 0; i < count; ++i) printf("%s%llu", i ? ", " : "", static_cast<unsigned long long>(values[i]));
  printf("], ");
}

// The map gets a label, by which it can be found among a kernel's parameters.
extern "C" CUresult cuTensorMapEncodeTiled(
    CUtensorMap* map, CUtensorMapDataType dtype, cuuint32_t rank, void* address, const cuuint64_t* dims,
    const cuuint64_t* strides, const cuuint32_t* box, const cuuint32_t* element_strides,
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
    CUtensorMapFloatOOBfill fill) {
  static int count = 0;
  char* label = static_cast<char*>(memset(map, 0, sizeof *map));
  snprintf(label, 8, "map#%02d", count++);
  printf("{\"label\": \"%s\", \"address\": %llu, ", label, reinterpret_cast<unsigned long long>(address));
  print_list("dims", dims, rank);
  print_list("strides", strides, rank - 1);
  print_list("box", box, rank);
  printf("\"dtype\": %d, \"swizzle\": %d}\n", dtype, swizzle);
  for (unsigned i = 0; i < rank; ++i)
    if (element_strides[i] != 1) return CUDA_ERROR_NOT_SUPPORTED;
  return interleave || fill ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}
