"""Number formats, as numpy dtypes."""

import ml_dtypes
import numpy as np

from blackwell_cts.arrays import DType

uint8: DType = np.dtype(np.uint8)
uint16: DType = np.dtype(np.uint16)
uint32: DType = np.dtype(np.uint32)
uint64: DType = np.dtype(np.uint64)
int8: DType = np.dtype(np.int8)
int16: DType = np.dtype(np.int16)
int32: DType = np.dtype(np.int32)
int64: DType = np.dtype(np.int64)
float16: DType = np.dtype(np.float16)
float32: DType = np.dtype(np.float32)
float64: DType = np.dtype(np.float64)
bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
e4m3: DType = np.dtype(ml_dtypes.float8_e4m3fn)
e5m2: DType = np.dtype(ml_dtypes.float8_e5m2)
e2m3: DType = np.dtype(ml_dtypes.float6_e2m3fn)
e3m2: DType = np.dtype(ml_dtypes.float6_e3m2fn)
e2m1: DType = np.dtype(ml_dtypes.float4_e2m1fn)
ue8m0: DType = np.dtype(ml_dtypes.float8_e8m0fnu)
