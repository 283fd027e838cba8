// Types for the kernels that name GroupSums, whose matrices a whole group holds. They are for Vulkan alone, and so call
// the extension's functions by their own names.
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#define GroupLhs coopmat<float16_t, gl_ScopeWorkgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA>
#define GroupRhs coopmat<float16_t, gl_ScopeWorkgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB>
#define GroupSums coopmat<float, gl_ScopeWorkgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>
#define ZERO_SUMS GroupSums(0.0f)

// Outside the array, it gives zeros.
#define Tensor tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV>
#define EMPTY_TENSOR createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV)
#define TRANSPOSED createTensorViewNV(2, false, 1, 0)
#define quads_at(address) Memory128(address).at
