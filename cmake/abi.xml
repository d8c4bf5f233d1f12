<abi-corpus version='2.1'>
<elf-variable-symbols>
<elf-symbol name='abi_TE_MXFP4_BLOCK' size='4' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_TE_NVFP4_BLOCK' size='4' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_TE_PER_ROW' size='4' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_TE_PER_TENSOR' size='4' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_abs' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_add' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_all' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_and' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_any' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_apply' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_arange' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_argmax' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_argmin' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_argsort' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_assign' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_atan2' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_attention' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_avg_pool2d' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_batch_norm' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_batch_norm_train' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_broadcast' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_cache_clear' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_cache_inspect' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_cast' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_ceil' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_check' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_check_operator' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_clip' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_clip_by_global_norm' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_close' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_col2im' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_commit' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_compile' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_concat' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_context_of' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_conv2d' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_copy' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_copy_to' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_cos' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_cross_entropy' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_cumsum' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_decode' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_dequantize' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_describe' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_detach' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_dim' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_discard' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_div' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_dropout' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_dtype_of' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_dump' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_dump_record' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_einsum' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_embedding' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_encode' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_eq' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_erf' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_error' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_eval' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_eval_many' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_exp' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_expm1' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_flip' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_floor' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_floor_div' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_forbid_compile' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_from_dlpack' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_from_dlpack_versioned' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_from_host' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_full' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_ge' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_gelu' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_gelu_tanh' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_grad' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_gt' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_im2col' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_index_add' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_index_set' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_isinf' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_isnan' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_item' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_keep' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_last_error' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_layer_norm' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_le' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_linear' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_linear_attention' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_linear_attention_suffix' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_load_npy' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_log' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_log1p' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_log_softmax' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_logsumexp' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_lt' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_matmul' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_max' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_max_pool2d' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_maximum' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_mean' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_min' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_minimize' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_minimum' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_mod' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_mul' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_ne' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_neg' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_normal' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_not' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_offload' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_one_hot' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_open' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_operator_error' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_optimizer_defaults' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_optimizer_free' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_optimizer_new' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_optimizer_state' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_optimizer_step' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_or' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_pack' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_pad' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_permute' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_plan_free' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_pow' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_prefetch' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_print' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_prod' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_quantize' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_quantized_eval' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_quantized_keep' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_quantized_matmul' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_quantized_matmul_transposed' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_quantized_release' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_read' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_read_finish' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_read_is_done' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_read_start' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_reciprocal' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_recompute' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_record' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_register' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_release' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_relu' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_reshape' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_rms_norm' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_roll' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_rotary' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_round' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_rsqrt' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_run' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_safetensors_close' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_safetensors_count' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_safetensors_has' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_safetensors_load' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_safetensors_metadata' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_safetensors_metadata_key' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_safetensors_name' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_safetensors_open' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_safetensors_save' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_save_npy' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_scope_begin' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_scope_end' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_scope_return' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_set' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_shape_of' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_shift_left' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_shift_right' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_sigmoid' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_sign' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_silu' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_sin' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_slice' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_slice_by' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_softmax' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_softplus' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_sort' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_sqrt' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_square' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_squeeze' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_stack' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_stat' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_sub' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_sum' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_supports' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_sync' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_take' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_take_along' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_tanh' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_to_dlpack' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_to_dlpack_versioned' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_topk' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_transpose' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_tril' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_trim' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_triu' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_uniform' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_unpack' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_unsqueeze' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_var' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_version' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_vulkan_device_count' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_where' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_window' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_wrap' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_wrap_const' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_wrap_strided' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_write' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_xor' size='8' type='object-type' is-defined='yes'/>
<elf-symbol name='abi_te_zeros' size='8' type='object-type' is-defined='yes'/>
</elf-variable-symbols>
<abi-instr address-size='64' path='probe.c' language='LANG_C11'>
<type-decl name='char' size-in-bits='8' id='a84c031d'/>
<type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
<enum-decl name='__anonymous_enum__' is-anonymous='yes' id='08f5ca17'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='value_of_TE_PER_TENSOR' value='-1'/>
</enum-decl>
<enum-decl name='__anonymous_enum__1' is-anonymous='yes' id='08f5ca18'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='value_of_TE_PER_ROW' value='0'/>
</enum-decl>
<enum-decl name='__anonymous_enum__2' is-anonymous='yes' id='08f5ca19'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='value_of_TE_MXFP4_BLOCK' value='32'/>
</enum-decl>
<enum-decl name='__anonymous_enum__3' is-anonymous='yes' id='08f5ca1a'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='value_of_TE_NVFP4_BLOCK' value='16'/>
</enum-decl>
<enum-decl name='te_arg_kind' naming-typedef-id='964c741f' id='1bf19773'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='TE_ARG_TENSOR' value='0'/>
<enumerator name='TE_ARG_REAL' value='1'/>
<enumerator name='TE_ARG_INT' value='2'/>
</enum-decl>
<enum-decl name='te_dtype' naming-typedef-id='473607bc' id='d76a9e30'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='TE_BOOL' value='0'/>
<enumerator name='TE_I8' value='1'/>
<enumerator name='TE_U8' value='2'/>
<enumerator name='TE_I32' value='3'/>
<enumerator name='TE_I64' value='4'/>
<enumerator name='TE_F16' value='5'/>
<enumerator name='TE_BF16' value='6'/>
<enumerator name='TE_F32' value='7'/>
<enumerator name='TE_F64' value='8'/>
</enum-decl>
<enum-decl name='te_dump_format' naming-typedef-id='75f8dadc' id='24e394c8'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='TE_DUMP_PLAN' value='0'/>
<enumerator name='TE_DUMP_SOURCE' value='1'/>
<enumerator name='TE_DUMP_DOT' value='2'/>
<enumerator name='TE_DUMP_JSON' value='3'/>
</enum-decl>
<enum-decl name='te_format' naming-typedef-id='83b6675b' id='4e4b103f'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='TE_INT8' value='0'/>
<enumerator name='TE_INT4' value='1'/>
<enumerator name='TE_TERNARY' value='2'/>
<enumerator name='TE_FP8_E4M3' value='3'/>
<enumerator name='TE_FP8_E5M2' value='4'/>
<enumerator name='TE_MXFP4' value='5'/>
<enumerator name='TE_NVFP4' value='6'/>
</enum-decl>
<enum-decl name='te_method' naming-typedef-id='20d26909' id='da277e25'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='TE_SGD' value='0'/>
<enumerator name='TE_NESTEROV' value='1'/>
<enumerator name='TE_ADAGRAD' value='2'/>
<enumerator name='TE_DECAYED_ADAGRAD' value='3'/>
<enumerator name='TE_ADADELTA' value='4'/>
<enumerator name='TE_RMSPROP' value='5'/>
<enumerator name='TE_CENTRED_RMSPROP' value='6'/>
<enumerator name='TE_ADAM' value='7'/>
<enumerator name='TE_ADAMW' value='8'/>
<enumerator name='TE_ADAMAX' value='9'/>
</enum-decl>
<enum-decl name='te_option' naming-typedef-id='bb700c91' id='5f7e9715'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='TE_OPT_THREADS' value='0'/>
<enumerator name='TE_OPT_FUSION' value='1'/>
<enumerator name='TE_OPT_MEMORY_LIMIT' value='2'/>
<enumerator name='TE_OPT_MATMUL_ROUNDING' value='3'/>
</enum-decl>
<enum-decl name='te_statistic' naming-typedef-id='79831602' id='d1a4d9f6'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='TE_STAT_LAUNCHES' value='0'/>
<enumerator name='TE_STAT_PLANS_BUILT' value='1'/>
<enumerator name='TE_STAT_PLAN_HITS' value='2'/>
<enumerator name='TE_STAT_KERNELS_COMPILED' value='3'/>
<enumerator name='TE_STAT_DISK_HITS' value='4'/>
<enumerator name='TE_STAT_BYTES_LIVE' value='5'/>
<enumerator name='TE_STAT_BYTES_PEAK' value='6'/>
<enumerator name='TE_STAT_TENSORS_LIVE' value='7'/>
</enum-decl>
<enum-decl name='te_status' naming-typedef-id='8a8e5b7a' id='05ae8a96'>
<underlying-type type-id='9cac1fee'/>
<enumerator name='TE_OK' value='0'/>
<enumerator name='TE_ERR_ARGUMENT' value='1'/>
<enumerator name='TE_ERR_SHAPE' value='2'/>
<enumerator name='TE_ERR_DTYPE' value='3'/>
<enumerator name='TE_ERR_STATE' value='4'/>
<enumerator name='TE_ERR_LIMIT' value='5'/>
<enumerator name='TE_ERR_MEMORY' value='6'/>
<enumerator name='TE_ERR_COMPILE' value='7'/>
<enumerator name='TE_ERR_DEVICE' value='8'/>
<enumerator name='TE_ERR_IO' value='9'/>
<enumerator name='TE_ERR_UNSUPPORTED' value='10'/>
</enum-decl>
<type-decl name='int' size-in-bits='32' id='95e97e5e'/>
<array-type-def dimensions='1' type-id='9da381c4' size-in-bits='128' id='eded4775'>
<subrange length='2' type-id='f0981eeb' id='52efc4ef'/>
</array-type-def>
<array-type-def dimensions='1' type-id='9da381c4' size-in-bits='512' id='e9d3a943'>
<subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
</array-type-def>
<array-type-def dimensions='1' type-id='95e97e5e' size-in-bits='256' id='2017c068'>
<subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
</array-type-def>
<type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
<class-decl name='te_arg' size-in-bits='128' is-struct='yes' id='d5cb85ad'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='kind' type-id='964c741f'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='' type-id='ac5ab595'/>
</data-member>
</class-decl>
<class-decl name='te_array' size-in-bits='704' is-struct='yes' naming-typedef-id='f03f2575' id='4c8b667c'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='type' type-id='473607bc'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='shape' type-id='4f53328d'/>
</data-member>
<data-member access='public' layout-offset-in-bits='640'>
<var-decl name='data' type-id='eaa32e2f'/>
</data-member>
</class-decl>
<class-decl name='te_array_call' size-in-bits='448' is-struct='yes' naming-typedef-id='464b4042' id='c4b790bd'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='input_count' type-id='b59d7dce'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='output_count' type-id='b59d7dce'/>
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='inputs' type-id='af262c5d'/>
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='outputs' type-id='12deaf9a'/>
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='attributes' type-id='505bed1a'/>
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='invocations' type-id='9da381c4'/>
</data-member>
<data-member access='public' layout-offset-in-bits='384'>
<var-decl name='user' type-id='eaa32e2f'/>
</data-member>
</class-decl>
<class-decl name='te_attention_options' size-in-bits='320' is-struct='yes' naming-typedef-id='14994ed7' id='33b5483a'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='scale' type-id='a0eb0f08'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='causal' type-id='95e97e5e'/>
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='documents' type-id='842aa45c'/>
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='alibi_slopes' type-id='842aa45c'/>
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='mask' type-id='842aa45c'/>
</data-member>
</class-decl>
<class-decl name='te_axes' size-in-bits='320' is-struct='yes' naming-typedef-id='a0f66f05' id='d743f3fe'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='count' type-id='95e97e5e'/>
</data-member>
<data-member access='public' layout-offset-in-bits='32'>
<var-decl name='keep' type-id='95e97e5e'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='axis' type-id='2017c068'/>
</data-member>
</class-decl>
<class-decl name='te_cache_info' size-in-bits='320' is-struct='yes' naming-typedef-id='0a5dc193' id='d4be12b8'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='folder' type-id='80f4b756'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='is_read_only' type-id='95e97e5e'/>
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='kernels' type-id='9da381c4'/>
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='bytes' type-id='9da381c4'/>
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='most_bytes' type-id='9da381c4'/>
</data-member>
</class-decl>
<class-decl name='te_operator_call' size-in-bits='384' is-struct='yes' naming-typedef-id='ec9472b9' id='5a819b60'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='ctx' type-id='e43150dc'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='input_count' type-id='b59d7dce'/>
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='output_count' type-id='b59d7dce'/>
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='inputs' type-id='46215f17'/>
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='attributes' type-id='505bed1a'/>
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='user' type-id='eaa32e2f'/>
</data-member>
</class-decl>
<class-decl name='te_operator_check' size-in-bits='192' is-struct='yes' naming-typedef-id='abed7ab7' id='679d4378'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='reference' type-id='1068d3da'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='make_inputs' type-id='4aa6c38e'/>
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='tolerance' type-id='a0eb0f08'/>
</data-member>
</class-decl>
<class-decl name='te_operator_definition' size-in-bits='832' is-struct='yes' naming-typedef-id='c53d9f90' id='5339d5e1'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='name' type-id='80f4b756'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='version' type-id='95e97e5e'/>
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='input_count' type-id='b59d7dce'/>
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='output_count' type-id='b59d7dce'/>
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='attribute_count' type-id='b59d7dce'/>
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='types' type-id='f0981eec'/>
</data-member>
<data-member access='public' layout-offset-in-bits='384'>
<var-decl name='user' type-id='eaa32e2f'/>
</data-member>
<data-member access='public' layout-offset-in-bits='448'>
<var-decl name='snippet' type-id='80f4b756'/>
</data-member>
<data-member access='public' layout-offset-in-bits='512'>
<var-decl name='expression' type-id='1068d3da'/>
</data-member>
<data-member access='public' layout-offset-in-bits='576'>
<var-decl name='shapes' type-id='27e41711'/>
</data-member>
<data-member access='public' layout-offset-in-bits='640'>
<var-decl name='cpu' type-id='981b9a90'/>
</data-member>
<data-member access='public' layout-offset-in-bits='704'>
<var-decl name='glsl' type-id='80f4b756'/>
</data-member>
<data-member access='public' layout-offset-in-bits='768'>
<var-decl name='gradient' type-id='4f2f90a2'/>
</data-member>
</class-decl>
<class-decl name='te_optimizer_options' size-in-bits='576' is-struct='yes' naming-typedef-id='1c1a127e' id='1d4e342f'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='method' type-id='20d26909'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='momentum' type-id='a0eb0f08'/>
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='decay' type-id='a0eb0f08'/>
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='epsilon' type-id='a0eb0f08'/>
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='weight_decay' type-id='a0eb0f08'/>
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='max_norm' type-id='a0eb0f08'/>
</data-member>
<data-member access='public' layout-offset-in-bits='384'>
<var-decl name='loss_scale' type-id='a0eb0f08'/>
</data-member>
<data-member access='public' layout-offset-in-bits='448'>
<var-decl name='scale_interval' type-id='9da381c4'/>
</data-member>
<data-member access='public' layout-offset-in-bits='512'>
<var-decl name='int8_moments' type-id='95e97e5e'/>
</data-member>
</class-decl>
<class-decl name='te_quantized' size-in-bits='384' is-struct='yes' naming-typedef-id='242a6a85' id='25e28da4'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='format' type-id='83b6675b'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='block' type-id='9da381c4'/>
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='columns' type-id='9da381c4'/>
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='codes' type-id='842aa45c'/>
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='scales' type-id='842aa45c'/>
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='tensor_scale' type-id='842aa45c'/>
</data-member>
</class-decl>
<class-decl name='te_shape' size-in-bits='576' is-struct='yes' naming-typedef-id='4f53328d' id='c5978048'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='rank' type-id='95e97e5e'/>
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='dim' type-id='e9d3a943'/>
</data-member>
</class-decl>
<class-decl name='te_sliding' size-in-bits='384' is-struct='yes' naming-typedef-id='a82ac376' id='1df2363b'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='stride' type-id='eded4775'/>
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='padding' type-id='eded4775'/>
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='dilation' type-id='eded4775'/>
</data-member>
</class-decl>
<typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
<typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
<typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
<typedef-decl name='te_arg' type-id='d5cb85ad' id='7ccd67c4'/>
<typedef-decl name='te_arg_kind' type-id='1bf19773' id='964c741f'/>
<typedef-decl name='te_array' type-id='4c8b667c' id='f03f2575'/>
<typedef-decl name='te_array_call' type-id='c4b790bd' id='464b4042'/>
<typedef-decl name='te_attention_options' type-id='33b5483a' id='14994ed7'/>
<typedef-decl name='te_axes' type-id='d743f3fe' id='a0f66f05'/>
<typedef-decl name='te_cache_info' type-id='d4be12b8' id='0a5dc193'/>
<typedef-decl name='te_context' type-id='8260f4c6' id='4fae220b'/>
<typedef-decl name='te_dtype' type-id='d76a9e30' id='473607bc'/>
<typedef-decl name='te_dump_format' type-id='24e394c8' id='75f8dadc'/>
<typedef-decl name='te_format' type-id='4e4b103f' id='83b6675b'/>
<typedef-decl name='te_method' type-id='da277e25' id='20d26909'/>
<typedef-decl name='te_operator' type-id='790f5f1f' id='428c6ea8'/>
<typedef-decl name='te_operator_call' type-id='5a819b60' id='ec9472b9'/>
<typedef-decl name='te_operator_check' type-id='679d4378' id='abed7ab7'/>
<typedef-decl name='te_operator_definition' type-id='5339d5e1' id='c53d9f90'/>
<typedef-decl name='te_optimizer' type-id='0f9e34f6' id='e681df7f'/>
<typedef-decl name='te_optimizer_options' type-id='1d4e342f' id='1c1a127e'/>
<typedef-decl name='te_option' type-id='5f7e9715' id='bb700c91'/>
<typedef-decl name='te_plan' type-id='2e2e8bd8' id='47aeec4b'/>
<typedef-decl name='te_quantized' type-id='25e28da4' id='242a6a85'/>
<typedef-decl name='te_reading' type-id='1ace97b5' id='da1df5ac'/>
<typedef-decl name='te_safetensors' type-id='6f280e80' id='c4513655'/>
<typedef-decl name='te_shape' type-id='c5978048' id='4f53328d'/>
<typedef-decl name='te_sliding' type-id='1df2363b' id='a82ac376'/>
<typedef-decl name='te_statistic' type-id='d1a4d9f6' id='79831602'/>
<typedef-decl name='te_status' type-id='05ae8a96' id='8a8e5b7a'/>
<typedef-decl name='te_tensor' type-id='8d686f86' id='8211fa21'/>
<union-decl name='__anonymous_union__' size-in-bits='64' is-anonymous='yes' id='ac5ab595'>
<data-member access='public'>
<var-decl name='tensor' type-id='842aa45c'/>
</data-member>
<data-member access='public'>
<var-decl name='real' type-id='a0eb0f08'/>
</data-member>
<data-member access='public'>
<var-decl name='integer' type-id='9da381c4'/>
</data-member>
</union-decl>
<type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
<type-decl name='unsigned int' size-in-bits='32' id='f0981eec'/>
<type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
<pointer-type-def type-id='4572a18f' id='3cfca5d7'/>
<pointer-type-def type-id='93bc47c1' id='ad077efd'/>
<pointer-type-def type-id='9089c088' id='2e154b9e'/>
<pointer-type-def type-id='3e1ef452' id='9a47c0ac'/>
<qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
<pointer-type-def type-id='9b45d938' id='80f4b756'/>
<pointer-type-def type-id='403dbc71' id='e5f872ed'/>
<pointer-type-def type-id='f2d99f20' id='aaa40c9a'/>
<pointer-type-def type-id='f72cedb5' id='166cbc99'/>
<pointer-type-def type-id='83357580' id='f2a99ae2'/>
<qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9'/>
<pointer-type-def type-id='b99c00c9' id='13956559'/>
<qualified-type-def type-id='9da381c4' const='yes' id='f07b7694'/>
<pointer-type-def type-id='f07b7694' id='505bed1a'/>
<qualified-type-def type-id='f03f2575' const='yes' id='79919065'/>
<pointer-type-def type-id='79919065' id='af262c5d'/>
<qualified-type-def type-id='464b4042' const='yes' id='9e5184b2'/>
<pointer-type-def type-id='9e5184b2' id='d253bb48'/>
<qualified-type-def type-id='14994ed7' const='yes' id='40de5187'/>
<pointer-type-def type-id='40de5187' id='cafa9357'/>
<qualified-type-def type-id='428c6ea8' const='yes' id='b07059d8'/>
<pointer-type-def type-id='b07059d8' id='b2dd97f6'/>
<pointer-type-def type-id='32fc0dc2' id='5d5c769c'/>
<qualified-type-def type-id='ec9472b9' const='yes' id='528acb69'/>
<pointer-type-def type-id='528acb69' id='337dfa79'/>
<qualified-type-def type-id='abed7ab7' const='yes' id='9ebab307'/>
<pointer-type-def type-id='9ebab307' id='0ce80fd7'/>
<qualified-type-def type-id='c53d9f90' const='yes' id='216a4960'/>
<pointer-type-def type-id='216a4960' id='e4515f7e'/>
<qualified-type-def type-id='e681df7f' const='yes' id='b784a9cf'/>
<pointer-type-def type-id='b784a9cf' id='cad7737f'/>
<qualified-type-def type-id='c4513655' const='yes' id='d2fb3185'/>
<pointer-type-def type-id='d2fb3185' id='d06f367d'/>
<qualified-type-def type-id='8211fa21' const='yes' id='099ebd31'/>
<pointer-type-def type-id='099ebd31' id='3fe3b181'/>
<pointer-type-def type-id='cd17cee8' id='f543fd12'/>
<pointer-type-def type-id='276427e1' id='1db260e5'/>
<pointer-type-def type-id='45d970d0' id='56c73c02'/>
<pointer-type-def type-id='c38b1c43' id='fd5ac6f7'/>
<pointer-type-def type-id='93654c1b' id='57ef5fa7'/>
<pointer-type-def type-id='9da381c4' id='cb785ebf'/>
<pointer-type-def type-id='f03f2575' id='12deaf9a'/>
<pointer-type-def type-id='464b4042' id='4c734fed'/>
<pointer-type-def type-id='0a5dc193' id='7ae24afe'/>
<pointer-type-def type-id='4fae220b' id='e43150dc'/>
<pointer-type-def type-id='5bd21438' id='b309cbba'/>
<pointer-type-def type-id='d9548413' id='c305951f'/>
<pointer-type-def type-id='e681df7f' id='00a3284c'/>
<pointer-type-def type-id='9aab24e7' id='e4d7e5b3'/>
<pointer-type-def type-id='47aeec4b' id='bb03b42e'/>
<pointer-type-def type-id='9ad000b0' id='5e834bca'/>
<pointer-type-def type-id='da1df5ac' id='95fa7ad5'/>
<pointer-type-def type-id='fae42973' id='6852321f'/>
<pointer-type-def type-id='c4513655' id='ca2bd886'/>
<pointer-type-def type-id='ae321026' id='71b0e330'/>
<pointer-type-def type-id='8211fa21' id='842aa45c'/>
<pointer-type-def type-id='48438280' id='acb51aca'/>
<pointer-type-def type-id='831e8a38' id='eb86e16a'/>
<pointer-type-def type-id='82031021' id='fd39ec45'/>
<pointer-type-def type-id='6c5c6430' id='9fba80fa'/>
<pointer-type-def type-id='d45b0813' id='0e93c54f'/>
<pointer-type-def type-id='4b964287' id='51722fdb'/>
<pointer-type-def type-id='60c48593' id='dcad31af'/>
<pointer-type-def type-id='b8f46b09' id='a6d75925'/>
<pointer-type-def type-id='17db1542' id='48416cd4'/>
<pointer-type-def type-id='089fa86e' id='558613c8'/>
<pointer-type-def type-id='09bea1ab' id='8cb18677'/>
<pointer-type-def type-id='4ce3665a' id='52f968ec'/>
<pointer-type-def type-id='12fdaa60' id='403040d2'/>
<pointer-type-def type-id='482551e8' id='0c716312'/>
<pointer-type-def type-id='6f6fd16c' id='d6dd3fce'/>
<pointer-type-def type-id='41ff4233' id='b1d9dab7'/>
<pointer-type-def type-id='f7466529' id='39f798d5'/>
<pointer-type-def type-id='771bde2a' id='1da1e73c'/>
<pointer-type-def type-id='5a7c151f' id='49bfb6bb'/>
<pointer-type-def type-id='747d7548' id='08216cc2'/>
<pointer-type-def type-id='bfe5f30b' id='ea7f766f'/>
<pointer-type-def type-id='27142cf3' id='b915a3b7'/>
<pointer-type-def type-id='3f3806d0' id='17d958ea'/>
<pointer-type-def type-id='384702bc' id='74555e4e'/>
<pointer-type-def type-id='090025e0' id='d11960fa'/>
<pointer-type-def type-id='131240a2' id='9d532124'/>
<pointer-type-def type-id='86398cdb' id='2760243f'/>
<pointer-type-def type-id='34703ded' id='5cbbb9a1'/>
<pointer-type-def type-id='30733944' id='c6f7c026'/>
<pointer-type-def type-id='531adabf' id='7e31e6bb'/>
<pointer-type-def type-id='fefdd12c' id='834f61ae'/>
<pointer-type-def type-id='f103ba13' id='eccc156f'/>
<pointer-type-def type-id='f746652a' id='39f798d6'/>
<pointer-type-def type-id='6e951023' id='ae4624cf'/>
<pointer-type-def type-id='8e6f2e7c' id='315cefa6'/>
<pointer-type-def type-id='022477e8' id='d33582d2'/>
<pointer-type-def type-id='744a836c' id='8de8ffd6'/>
<pointer-type-def type-id='a7693574' id='c7491826'/>
<pointer-type-def type-id='ce4abd31' id='e81a5a85'/>
<pointer-type-def type-id='aa98d67f' id='300ad22b'/>
<pointer-type-def type-id='537f8326' id='57e30240'/>
<pointer-type-def type-id='9138853b' id='ba1d492f'/>
<pointer-type-def type-id='f99416f7' id='ab7d3b43'/>
<pointer-type-def type-id='5a584da3' id='871a830f'/>
<pointer-type-def type-id='b7645112' id='d6899eac'/>
<pointer-type-def type-id='056ffe2d' id='c4d8a911'/>
<pointer-type-def type-id='56745597' id='bed17183'/>
<pointer-type-def type-id='702f5928' id='81dcb872'/>
<qualified-type-def type-id='842aa45c' const='yes' id='087aaec7'/>
<pointer-type-def type-id='087aaec7' id='46215f17'/>
<pointer-type-def type-id='842aa45c' id='8520e5c2'/>
<pointer-type-def type-id='e7d4536a' id='846ba724'/>
<pointer-type-def type-id='c897f965' id='4a5da889'/>
<pointer-type-def type-id='410d031a' id='3f549bd4'/>
<pointer-type-def type-id='43a326ff' id='4edde9a3'/>
<pointer-type-def type-id='1edde572' id='265fd9bc'/>
<pointer-type-def type-id='62d65192' id='bc225684'/>
<pointer-type-def type-id='d71680f3' id='ddd1bac7'/>
<pointer-type-def type-id='6f9853b0' id='e689bd5a'/>
<pointer-type-def type-id='2cfc8c67' id='86f7deab'/>
<pointer-type-def type-id='ecf4f08e' id='981b9a90'/>
<pointer-type-def type-id='8e8fa0de' id='038dce40'/>
<pointer-type-def type-id='48b1e650' id='4f2f90a2'/>
<pointer-type-def type-id='71776618' id='1068d3da'/>
<pointer-type-def type-id='3709fc19' id='04062505'/>
<pointer-type-def type-id='6493c1ad' id='27e41711'/>
<pointer-type-def type-id='2d9c1bc0' id='1429e5a2'/>
<pointer-type-def type-id='ef2b3d25' id='689dec59'/>
<pointer-type-def type-id='a8e5490d' id='cc11e061'/>
<pointer-type-def type-id='ce6f3184' id='4aa6c38e'/>
<pointer-type-def type-id='0b609a3b' id='a6553b7f'/>
<pointer-type-def type-id='ba53cd49' id='7fc4d2ed'/>
<pointer-type-def type-id='4ddc03f2' id='d49cb834'/>
<pointer-type-def type-id='ee860d47' id='39243a13'/>
<pointer-type-def type-id='c627108c' id='f0d44046'/>
<pointer-type-def type-id='e70b7b5d' id='827ff5c1'/>
<pointer-type-def type-id='bf8d0a7a' id='9b8af6b4'/>
<pointer-type-def type-id='b051336f' id='68bac7db'/>
<pointer-type-def type-id='b327419f' id='17c1da63'/>
<pointer-type-def type-id='b04f3ba6' id='0b538848'/>
<pointer-type-def type-id='93248029' id='858e0d95'/>
<pointer-type-def type-id='b68acd1a' id='0654a254'/>
<pointer-type-def type-id='b2ca371c' id='602d85b6'/>
<pointer-type-def type-id='d8a4be53' id='895c81e7'/>
<pointer-type-def type-id='15f74476' id='42059408'/>
<pointer-type-def type-id='6ad2ffd9' id='0234ee0d'/>
<pointer-type-def type-id='d76c8d91' id='8f585bcd'/>
<pointer-type-def type-id='f54dc269' id='111453dd'/>
<pointer-type-def type-id='51c72013' id='ca3b3707'/>
<pointer-type-def type-id='873e2b87' id='c126819b'/>
<pointer-type-def type-id='37635399' id='e7e54ed5'/>
<pointer-type-def type-id='dd38a149' id='4e4f20b5'/>
<pointer-type-def type-id='48b5725f' id='eaa32e2f'/>
<class-decl name='DLManagedTensor' is-struct='yes' is-declaration-only='yes' id='4572a18f'/>
<class-decl name='DLManagedTensorVersioned' is-struct='yes' is-declaration-only='yes' id='9089c088'/>
<class-decl name='te_context' is-struct='yes' is-declaration-only='yes' id='8260f4c6'/>
<class-decl name='te_operator' is-struct='yes' is-declaration-only='yes' id='790f5f1f'/>
<class-decl name='te_optimizer' is-struct='yes' is-declaration-only='yes' id='0f9e34f6'/>
<class-decl name='te_plan' is-struct='yes' is-declaration-only='yes' id='2e2e8bd8'/>
<class-decl name='te_reading' is-struct='yes' is-declaration-only='yes' id='1ace97b5'/>
<class-decl name='te_safetensors' is-struct='yes' is-declaration-only='yes' id='6f280e80'/>
<class-decl name='te_tensor' is-struct='yes' is-declaration-only='yes' id='8d686f86'/>
<type-decl name='void' id='48b5725f'/>
<var-decl name='abi_te_abs' type-id='d6dd3fce' elf-symbol-id='abi_te_abs'/>
<var-decl name='abi_te_add' type-id='bed17183' elf-symbol-id='abi_te_add'/>
<var-decl name='abi_te_all' type-id='e81a5a85' elf-symbol-id='abi_te_all'/>
<var-decl name='abi_te_and' type-id='bed17183' elf-symbol-id='abi_te_and'/>
<var-decl name='abi_te_any' type-id='e81a5a85' elf-symbol-id='abi_te_any'/>
<var-decl name='abi_te_apply' type-id='eb86e16a' elf-symbol-id='abi_te_apply'/>
<var-decl name='abi_te_arange' type-id='48416cd4' elf-symbol-id='abi_te_arange'/>
<var-decl name='abi_te_argmax' type-id='39f798d5' elf-symbol-id='abi_te_argmax'/>
<var-decl name='abi_te_argmin' type-id='39f798d5' elf-symbol-id='abi_te_argmin'/>
<var-decl name='abi_te_argsort' type-id='39f798d5' elf-symbol-id='abi_te_argsort'/>
<var-decl name='abi_te_assign' type-id='0b538848' elf-symbol-id='abi_te_assign'/>
<var-decl name='abi_te_atan2' type-id='bed17183' elf-symbol-id='abi_te_atan2'/>
<var-decl name='abi_te_attention' type-id='9d532124' elf-symbol-id='abi_te_attention'/>
<var-decl name='abi_te_avg_pool2d' type-id='315cefa6' elf-symbol-id='abi_te_avg_pool2d'/>
<var-decl name='abi_te_batch_norm' type-id='7e31e6bb' elf-symbol-id='abi_te_batch_norm'/>
<var-decl name='abi_te_batch_norm_train' type-id='834f61ae' elf-symbol-id='abi_te_batch_norm_train'/>
<var-decl name='abi_te_broadcast' type-id='ab7d3b43' elf-symbol-id='abi_te_broadcast'/>
<var-decl name='abi_te_cache_clear' type-id='1429e5a2' elf-symbol-id='abi_te_cache_clear'/>
<var-decl name='abi_te_cache_inspect' type-id='cc11e061' elf-symbol-id='abi_te_cache_inspect'/>
<var-decl name='abi_te_cast' type-id='300ad22b' elf-symbol-id='abi_te_cast'/>
<var-decl name='abi_te_ceil' type-id='d6dd3fce' elf-symbol-id='abi_te_ceil'/>
<var-decl name='abi_te_check' type-id='04062505' elf-symbol-id='abi_te_check'/>
<var-decl name='abi_te_check_operator' type-id='038dce40' elf-symbol-id='abi_te_check_operator'/>
<var-decl name='abi_te_clip' type-id='c7491826' elf-symbol-id='abi_te_clip'/>
<var-decl name='abi_te_clip_by_global_norm' type-id='c4d8a911' elf-symbol-id='abi_te_clip_by_global_norm'/>
<var-decl name='abi_te_close' type-id='8f585bcd' elf-symbol-id='abi_te_close'/>
<var-decl name='abi_te_col2im' type-id='871a830f' elf-symbol-id='abi_te_col2im'/>
<var-decl name='abi_te_commit' type-id='1429e5a2' elf-symbol-id='abi_te_commit'/>
<var-decl name='abi_te_compile' type-id='5e834bca' elf-symbol-id='abi_te_compile'/>
<var-decl name='abi_te_concat' type-id='d6899eac' elf-symbol-id='abi_te_concat'/>
<var-decl name='abi_te_context_of' type-id='c305951f' elf-symbol-id='abi_te_context_of'/>
<var-decl name='abi_te_conv2d' type-id='eccc156f' elf-symbol-id='abi_te_conv2d'/>
<var-decl name='abi_te_copy' type-id='d6dd3fce' elf-symbol-id='abi_te_copy'/>
<var-decl name='abi_te_copy_to' type-id='a6d75925' elf-symbol-id='abi_te_copy_to'/>
<var-decl name='abi_te_cos' type-id='d6dd3fce' elf-symbol-id='abi_te_cos'/>
<var-decl name='abi_te_cross_entropy' type-id='b915a3b7' elf-symbol-id='abi_te_cross_entropy'/>
<var-decl name='abi_te_cumsum' type-id='39f798d5' elf-symbol-id='abi_te_cumsum'/>
<var-decl name='abi_te_decode' type-id='57e30240' elf-symbol-id='abi_te_decode'/>
<var-decl name='abi_te_dequantize' type-id='81dcb872' elf-symbol-id='abi_te_dequantize'/>
<var-decl name='abi_te_describe' type-id='f2a99ae2' elf-symbol-id='abi_te_describe'/>
<var-decl name='abi_te_detach' type-id='d6dd3fce' elf-symbol-id='abi_te_detach'/>
<var-decl name='abi_te_dim' type-id='846ba724' elf-symbol-id='abi_te_dim'/>
<var-decl name='abi_te_discard' type-id='1429e5a2' elf-symbol-id='abi_te_discard'/>
<var-decl name='abi_te_div' type-id='bed17183' elf-symbol-id='abi_te_div'/>
<var-decl name='abi_te_dropout' type-id='b1d9dab7' elf-symbol-id='abi_te_dropout'/>
<var-decl name='abi_te_dtype_of' type-id='4edde9a3' elf-symbol-id='abi_te_dtype_of'/>
<var-decl name='abi_te_dump' type-id='858e0d95' elf-symbol-id='abi_te_dump'/>
<var-decl name='abi_te_dump_record' type-id='a6553b7f' elf-symbol-id='abi_te_dump_record'/>
<var-decl name='abi_te_einsum' type-id='acb51aca' elf-symbol-id='abi_te_einsum'/>
<var-decl name='abi_te_embedding' type-id='b915a3b7' elf-symbol-id='abi_te_embedding'/>
<var-decl name='abi_te_encode' type-id='57e30240' elf-symbol-id='abi_te_encode'/>
<var-decl name='abi_te_eq' type-id='bed17183' elf-symbol-id='abi_te_eq'/>
<var-decl name='abi_te_erf' type-id='d6dd3fce' elf-symbol-id='abi_te_erf'/>
<var-decl name='abi_te_error' type-id='0c716312' elf-symbol-id='abi_te_error'/>
<var-decl name='abi_te_eval' type-id='9b8af6b4' elf-symbol-id='abi_te_eval'/>
<var-decl name='abi_te_eval_many' type-id='895c81e7' elf-symbol-id='abi_te_eval_many'/>
<var-decl name='abi_te_exp' type-id='d6dd3fce' elf-symbol-id='abi_te_exp'/>
<var-decl name='abi_te_expm1' type-id='d6dd3fce' elf-symbol-id='abi_te_expm1'/>
<var-decl name='abi_te_flip' type-id='39f798d5' elf-symbol-id='abi_te_flip'/>
<var-decl name='abi_te_floor' type-id='d6dd3fce' elf-symbol-id='abi_te_floor'/>
<var-decl name='abi_te_floor_div' type-id='bed17183' elf-symbol-id='abi_te_floor_div'/>
<var-decl name='abi_te_forbid_compile' type-id='689dec59' elf-symbol-id='abi_te_forbid_compile'/>
<var-decl name='abi_te_from_dlpack' type-id='9fba80fa' elf-symbol-id='abi_te_from_dlpack'/>
<var-decl name='abi_te_from_dlpack_versioned' type-id='0e93c54f' elf-symbol-id='abi_te_from_dlpack_versioned'/>
<var-decl name='abi_te_from_host' type-id='403040d2' elf-symbol-id='abi_te_from_host'/>
<var-decl name='abi_te_full' type-id='52f968ec' elf-symbol-id='abi_te_full'/>
<var-decl name='abi_te_ge' type-id='bed17183' elf-symbol-id='abi_te_ge'/>
<var-decl name='abi_te_gelu' type-id='d6dd3fce' elf-symbol-id='abi_te_gelu'/>
<var-decl name='abi_te_gelu_tanh' type-id='d6dd3fce' elf-symbol-id='abi_te_gelu_tanh'/>
<var-decl name='abi_te_grad' type-id='17c1da63' elf-symbol-id='abi_te_grad'/>
<var-decl name='abi_te_gt' type-id='bed17183' elf-symbol-id='abi_te_gt'/>
<var-decl name='abi_te_im2col' type-id='315cefa6' elf-symbol-id='abi_te_im2col'/>
<var-decl name='abi_te_index_add' type-id='5cbbb9a1' elf-symbol-id='abi_te_index_add'/>
<var-decl name='abi_te_index_set' type-id='5cbbb9a1' elf-symbol-id='abi_te_index_set'/>
<var-decl name='abi_te_isinf' type-id='d6dd3fce' elf-symbol-id='abi_te_isinf'/>
<var-decl name='abi_te_isnan' type-id='d6dd3fce' elf-symbol-id='abi_te_isnan'/>
<var-decl name='abi_te_item' type-id='f543fd12' elf-symbol-id='abi_te_item'/>
<var-decl name='abi_te_keep' type-id='d6dd3fce' elf-symbol-id='abi_te_keep'/>
<var-decl name='abi_te_last_error' type-id='e5f872ed' elf-symbol-id='abi_te_last_error'/>
<var-decl name='abi_te_layer_norm' type-id='2760243f' elf-symbol-id='abi_te_layer_norm'/>
<var-decl name='abi_te_le' type-id='bed17183' elf-symbol-id='abi_te_le'/>
<var-decl name='abi_te_linear' type-id='d11960fa' elf-symbol-id='abi_te_linear'/>
<var-decl name='abi_te_linear_attention' type-id='c6f7c026' elf-symbol-id='abi_te_linear_attention'/>
<var-decl name='abi_te_linear_attention_suffix' type-id='c6f7c026' elf-symbol-id='abi_te_linear_attention_suffix'/>
<var-decl name='abi_te_load_npy' type-id='51722fdb' elf-symbol-id='abi_te_load_npy'/>
<var-decl name='abi_te_log' type-id='d6dd3fce' elf-symbol-id='abi_te_log'/>
<var-decl name='abi_te_log1p' type-id='d6dd3fce' elf-symbol-id='abi_te_log1p'/>
<var-decl name='abi_te_log_softmax' type-id='39f798d5' elf-symbol-id='abi_te_log_softmax'/>
<var-decl name='abi_te_logsumexp' type-id='e81a5a85' elf-symbol-id='abi_te_logsumexp'/>
<var-decl name='abi_te_lt' type-id='bed17183' elf-symbol-id='abi_te_lt'/>
<var-decl name='abi_te_matmul' type-id='b915a3b7' elf-symbol-id='abi_te_matmul'/>
<var-decl name='abi_te_max' type-id='e81a5a85' elf-symbol-id='abi_te_max'/>
<var-decl name='abi_te_max_pool2d' type-id='315cefa6' elf-symbol-id='abi_te_max_pool2d'/>
<var-decl name='abi_te_maximum' type-id='bed17183' elf-symbol-id='abi_te_maximum'/>
<var-decl name='abi_te_mean' type-id='e81a5a85' elf-symbol-id='abi_te_mean'/>
<var-decl name='abi_te_min' type-id='e81a5a85' elf-symbol-id='abi_te_min'/>
<var-decl name='abi_te_minimize' type-id='39243a13' elf-symbol-id='abi_te_minimize'/>
<var-decl name='abi_te_minimum' type-id='bed17183' elf-symbol-id='abi_te_minimum'/>
<var-decl name='abi_te_mod' type-id='bed17183' elf-symbol-id='abi_te_mod'/>
<var-decl name='abi_te_mul' type-id='bed17183' elf-symbol-id='abi_te_mul'/>
<var-decl name='abi_te_ne' type-id='bed17183' elf-symbol-id='abi_te_ne'/>
<var-decl name='abi_te_neg' type-id='d6dd3fce' elf-symbol-id='abi_te_neg'/>
<var-decl name='abi_te_normal' type-id='52f968ec' elf-symbol-id='abi_te_normal'/>
<var-decl name='abi_te_not' type-id='d6dd3fce' elf-symbol-id='abi_te_not'/>
<var-decl name='abi_te_offload' type-id='9b8af6b4' elf-symbol-id='abi_te_offload'/>
<var-decl name='abi_te_one_hot' type-id='d33582d2' elf-symbol-id='abi_te_one_hot'/>
<var-decl name='abi_te_open' type-id='b309cbba' elf-symbol-id='abi_te_open'/>
<var-decl name='abi_te_operator_error' type-id='0234ee0d' elf-symbol-id='abi_te_operator_error'/>
<var-decl name='abi_te_optimizer_defaults' type-id='265fd9bc' elf-symbol-id='abi_te_optimizer_defaults'/>
<var-decl name='abi_te_optimizer_free' type-id='111453dd' elf-symbol-id='abi_te_optimizer_free'/>
<var-decl name='abi_te_optimizer_new' type-id='e4d7e5b3' elf-symbol-id='abi_te_optimizer_new'/>
<var-decl name='abi_te_optimizer_state' type-id='fd39ec45' elf-symbol-id='abi_te_optimizer_state'/>
<var-decl name='abi_te_optimizer_step' type-id='d49cb834' elf-symbol-id='abi_te_optimizer_step'/>
<var-decl name='abi_te_or' type-id='bed17183' elf-symbol-id='abi_te_or'/>
<var-decl name='abi_te_pack' type-id='bc225684' elf-symbol-id='abi_te_pack'/>
<var-decl name='abi_te_pad' type-id='ea7f766f' elf-symbol-id='abi_te_pad'/>
<var-decl name='abi_te_permute' type-id='e81a5a85' elf-symbol-id='abi_te_permute'/>
<var-decl name='abi_te_plan_free' type-id='ca3b3707' elf-symbol-id='abi_te_plan_free'/>
<var-decl name='abi_te_pow' type-id='bed17183' elf-symbol-id='abi_te_pow'/>
<var-decl name='abi_te_prefetch' type-id='9b8af6b4' elf-symbol-id='abi_te_prefetch'/>
<var-decl name='abi_te_print' type-id='9b8af6b4' elf-symbol-id='abi_te_print'/>
<var-decl name='abi_te_prod' type-id='e81a5a85' elf-symbol-id='abi_te_prod'/>
<var-decl name='abi_te_quantize' type-id='ddd1bac7' elf-symbol-id='abi_te_quantize'/>
<var-decl name='abi_te_quantized_eval' type-id='42059408' elf-symbol-id='abi_te_quantized_eval'/>
<var-decl name='abi_te_quantized_keep' type-id='e689bd5a' elf-symbol-id='abi_te_quantized_keep'/>
<var-decl name='abi_te_quantized_matmul' type-id='ba1d492f' elf-symbol-id='abi_te_quantized_matmul'/>
<var-decl name='abi_te_quantized_matmul_transposed' type-id='ba1d492f' elf-symbol-id='abi_te_quantized_matmul_transposed'/>
<var-decl name='abi_te_quantized_release' type-id='4e4f20b5' elf-symbol-id='abi_te_quantized_release'/>
<var-decl name='abi_te_read' type-id='0654a254' elf-symbol-id='abi_te_read'/>
<var-decl name='abi_te_read_finish' type-id='827ff5c1' elf-symbol-id='abi_te_read_finish'/>
<var-decl name='abi_te_read_is_done' type-id='57ef5fa7' elf-symbol-id='abi_te_read_is_done'/>
<var-decl name='abi_te_read_start' type-id='6852321f' elf-symbol-id='abi_te_read_start'/>
<var-decl name='abi_te_reciprocal' type-id='d6dd3fce' elf-symbol-id='abi_te_reciprocal'/>
<var-decl name='abi_te_recompute' type-id='8de8ffd6' elf-symbol-id='abi_te_recompute'/>
<var-decl name='abi_te_record' type-id='1429e5a2' elf-symbol-id='abi_te_record'/>
<var-decl name='abi_te_register' type-id='5d5c769c' elf-symbol-id='abi_te_register'/>
<var-decl name='abi_te_release' type-id='e7e54ed5' elf-symbol-id='abi_te_release'/>
<var-decl name='abi_te_relu' type-id='d6dd3fce' elf-symbol-id='abi_te_relu'/>
<var-decl name='abi_te_reshape' type-id='ab7d3b43' elf-symbol-id='abi_te_reshape'/>
<var-decl name='abi_te_rms_norm' type-id='17d958ea' elf-symbol-id='abi_te_rms_norm'/>
<var-decl name='abi_te_roll' type-id='1da1e73c' elf-symbol-id='abi_te_roll'/>
<var-decl name='abi_te_rotary' type-id='17d958ea' elf-symbol-id='abi_te_rotary'/>
<var-decl name='abi_te_round' type-id='d6dd3fce' elf-symbol-id='abi_te_round'/>
<var-decl name='abi_te_rsqrt' type-id='d6dd3fce' elf-symbol-id='abi_te_rsqrt'/>
<var-decl name='abi_te_run' type-id='f0d44046' elf-symbol-id='abi_te_run'/>
<var-decl name='abi_te_safetensors_close' type-id='c126819b' elf-symbol-id='abi_te_safetensors_close'/>
<var-decl name='abi_te_safetensors_count' type-id='3f549bd4' elf-symbol-id='abi_te_safetensors_count'/>
<var-decl name='abi_te_safetensors_has' type-id='56c73c02' elf-symbol-id='abi_te_safetensors_has'/>
<var-decl name='abi_te_safetensors_load' type-id='dcad31af' elf-symbol-id='abi_te_safetensors_load'/>
<var-decl name='abi_te_safetensors_metadata' type-id='aaa40c9a' elf-symbol-id='abi_te_safetensors_metadata'/>
<var-decl name='abi_te_safetensors_metadata_key' type-id='166cbc99' elf-symbol-id='abi_te_safetensors_metadata_key'/>
<var-decl name='abi_te_safetensors_name' type-id='166cbc99' elf-symbol-id='abi_te_safetensors_name'/>
<var-decl name='abi_te_safetensors_open' type-id='71b0e330' elf-symbol-id='abi_te_safetensors_open'/>
<var-decl name='abi_te_safetensors_save' type-id='602d85b6' elf-symbol-id='abi_te_safetensors_save'/>
<var-decl name='abi_te_save_npy' type-id='68bac7db' elf-symbol-id='abi_te_save_npy'/>
<var-decl name='abi_te_scope_begin' type-id='1429e5a2' elf-symbol-id='abi_te_scope_begin'/>
<var-decl name='abi_te_scope_end' type-id='1429e5a2' elf-symbol-id='abi_te_scope_end'/>
<var-decl name='abi_te_scope_return' type-id='a6d75925' elf-symbol-id='abi_te_scope_return'/>
<var-decl name='abi_te_set' type-id='7fc4d2ed' elf-symbol-id='abi_te_set'/>
<var-decl name='abi_te_shape_of' type-id='86f7deab' elf-symbol-id='abi_te_shape_of'/>
<var-decl name='abi_te_shift_left' type-id='bed17183' elf-symbol-id='abi_te_shift_left'/>
<var-decl name='abi_te_shift_right' type-id='bed17183' elf-symbol-id='abi_te_shift_right'/>
<var-decl name='abi_te_sigmoid' type-id='d6dd3fce' elf-symbol-id='abi_te_sigmoid'/>
<var-decl name='abi_te_sign' type-id='d6dd3fce' elf-symbol-id='abi_te_sign'/>
<var-decl name='abi_te_silu' type-id='d6dd3fce' elf-symbol-id='abi_te_silu'/>
<var-decl name='abi_te_sin' type-id='d6dd3fce' elf-symbol-id='abi_te_sin'/>
<var-decl name='abi_te_slice' type-id='49bfb6bb' elf-symbol-id='abi_te_slice'/>
<var-decl name='abi_te_slice_by' type-id='08216cc2' elf-symbol-id='abi_te_slice_by'/>
<var-decl name='abi_te_softmax' type-id='39f798d5' elf-symbol-id='abi_te_softmax'/>
<var-decl name='abi_te_softplus' type-id='d6dd3fce' elf-symbol-id='abi_te_softplus'/>
<var-decl name='abi_te_sort' type-id='39f798d5' elf-symbol-id='abi_te_sort'/>
<var-decl name='abi_te_sqrt' type-id='d6dd3fce' elf-symbol-id='abi_te_sqrt'/>
<var-decl name='abi_te_square' type-id='d6dd3fce' elf-symbol-id='abi_te_square'/>
<var-decl name='abi_te_squeeze' type-id='39f798d5' elf-symbol-id='abi_te_squeeze'/>
<var-decl name='abi_te_stack' type-id='d6899eac' elf-symbol-id='abi_te_stack'/>
<var-decl name='abi_te_stat' type-id='4a5da889' elf-symbol-id='abi_te_stat'/>
<var-decl name='abi_te_sub' type-id='bed17183' elf-symbol-id='abi_te_sub'/>
<var-decl name='abi_te_sum' type-id='e81a5a85' elf-symbol-id='abi_te_sum'/>
<var-decl name='abi_te_supports' type-id='fd5ac6f7' elf-symbol-id='abi_te_supports'/>
<var-decl name='abi_te_sync' type-id='1429e5a2' elf-symbol-id='abi_te_sync'/>
<var-decl name='abi_te_take' type-id='74555e4e' elf-symbol-id='abi_te_take'/>
<var-decl name='abi_te_take_along' type-id='74555e4e' elf-symbol-id='abi_te_take_along'/>
<var-decl name='abi_te_tanh' type-id='d6dd3fce' elf-symbol-id='abi_te_tanh'/>
<var-decl name='abi_te_to_dlpack' type-id='ad077efd' elf-symbol-id='abi_te_to_dlpack'/>
<var-decl name='abi_te_to_dlpack_versioned' type-id='9a47c0ac' elf-symbol-id='abi_te_to_dlpack_versioned'/>
<var-decl name='abi_te_topk' type-id='ae4624cf' elf-symbol-id='abi_te_topk'/>
<var-decl name='abi_te_transpose' type-id='d6dd3fce' elf-symbol-id='abi_te_transpose'/>
<var-decl name='abi_te_tril' type-id='39f798d6' elf-symbol-id='abi_te_tril'/>
<var-decl name='abi_te_trim' type-id='1429e5a2' elf-symbol-id='abi_te_trim'/>
<var-decl name='abi_te_triu' type-id='39f798d6' elf-symbol-id='abi_te_triu'/>
<var-decl name='abi_te_uniform' type-id='52f968ec' elf-symbol-id='abi_te_uniform'/>
<var-decl name='abi_te_unpack' type-id='81dcb872' elf-symbol-id='abi_te_unpack'/>
<var-decl name='abi_te_unsqueeze' type-id='39f798d5' elf-symbol-id='abi_te_unsqueeze'/>
<var-decl name='abi_te_var' type-id='e81a5a85' elf-symbol-id='abi_te_var'/>
<var-decl name='abi_te_version' type-id='e5f872ed' elf-symbol-id='abi_te_version'/>
<var-decl name='abi_te_vulkan_device_count' type-id='1db260e5' elf-symbol-id='abi_te_vulkan_device_count'/>
<var-decl name='abi_te_where' type-id='c7491826' elf-symbol-id='abi_te_where'/>
<var-decl name='abi_te_window' type-id='49bfb6bb' elf-symbol-id='abi_te_window'/>
<var-decl name='abi_te_wrap' type-id='403040d2' elf-symbol-id='abi_te_wrap'/>
<var-decl name='abi_te_wrap_const' type-id='403040d2' elf-symbol-id='abi_te_wrap_const'/>
<var-decl name='abi_te_wrap_strided' type-id='8cb18677' elf-symbol-id='abi_te_wrap_strided'/>
<var-decl name='abi_te_write' type-id='0654a254' elf-symbol-id='abi_te_write'/>
<var-decl name='abi_te_xor' type-id='bed17183' elf-symbol-id='abi_te_xor'/>
<var-decl name='abi_te_zeros' type-id='558613c8' elf-symbol-id='abi_te_zeros'/>
<var-decl name='abi_TE_PER_TENSOR' type-id='08f5ca17' elf-symbol-id='abi_TE_PER_TENSOR'/>
<var-decl name='abi_TE_PER_ROW' type-id='08f5ca18' elf-symbol-id='abi_TE_PER_ROW'/>
<var-decl name='abi_TE_MXFP4_BLOCK' type-id='08f5ca19' elf-symbol-id='abi_TE_MXFP4_BLOCK'/>
<var-decl name='abi_TE_NVFP4_BLOCK' type-id='08f5ca1a' elf-symbol-id='abi_TE_NVFP4_BLOCK'/>
<function-type id='93bc47c1'>
<parameter type-id='842aa45c'/>
<return type-id='3cfca5d7'/>
</function-type>
<function-type id='3e1ef452'>
<parameter type-id='842aa45c'/>
<return type-id='2e154b9e'/>
</function-type>
<function-type id='1edde572'>
<parameter type-id='20d26909'/>
<return type-id='1c1a127e'/>
</function-type>
<function-type id='6f9853b0'>
<parameter type-id='242a6a85'/>
<return type-id='242a6a85'/>
</function-type>
<function-type id='d71680f3'>
<parameter type-id='842aa45c'/>
<parameter type-id='83b6675b'/>
<parameter type-id='9da381c4'/>
<return type-id='242a6a85'/>
</function-type>
<function-type id='62d65192'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='83b6675b'/>
<parameter type-id='9da381c4'/>
<return type-id='242a6a85'/>
</function-type>
<function-type id='2cfc8c67'>
<parameter type-id='3fe3b181'/>
<return type-id='4f53328d'/>
</function-type>
<function-type id='403dbc71'>
<return type-id='80f4b756'/>
</function-type>
<function-type id='f2d99f20'>
<parameter type-id='d06f367d'/>
<parameter type-id='80f4b756'/>
<return type-id='80f4b756'/>
</function-type>
<function-type id='f72cedb5'>
<parameter type-id='d06f367d'/>
<parameter type-id='b59d7dce'/>
<return type-id='80f4b756'/>
</function-type>
<function-type id='83357580'>
<parameter type-id='e43150dc'/>
<return type-id='80f4b756'/>
</function-type>
<function-type id='32fc0dc2'>
<parameter type-id='e4515f7e'/>
<return type-id='b2dd97f6'/>
</function-type>
<function-type id='cd17cee8'>
<parameter type-id='842aa45c'/>
<return type-id='a0eb0f08'/>
</function-type>
<function-type id='43a326ff'>
<parameter type-id='3fe3b181'/>
<return type-id='473607bc'/>
</function-type>
<function-type id='15f74476'>
<parameter type-id='242a6a85'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='ecf4f08e'>
<parameter type-id='d253bb48'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='8e8fa0de'>
<parameter type-id='b2dd97f6'/>
<parameter type-id='0ce80fd7'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='48b1e650'>
<parameter type-id='337dfa79'/>
<parameter type-id='46215f17'/>
<parameter type-id='46215f17'/>
<parameter type-id='8520e5c2'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='71776618'>
<parameter type-id='337dfa79'/>
<parameter type-id='8520e5c2'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='3709fc19'>
<parameter type-id='3fe3b181'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='6ad2ffd9'>
<parameter type-id='8a8e5b7a'/>
<parameter type-id='80f4b756'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='6493c1ad'>
<parameter type-id='4c734fed'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='2d9c1bc0'>
<parameter type-id='e43150dc'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='ef2b3d25'>
<parameter type-id='e43150dc'/>
<parameter type-id='80f4b756'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='0b609a3b'>
<parameter type-id='e43150dc'/>
<parameter type-id='75f8dadc'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='ba53cd49'>
<parameter type-id='e43150dc'/>
<parameter type-id='bb700c91'/>
<parameter type-id='9da381c4'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='ce6f3184'>
<parameter type-id='e43150dc'/>
<parameter type-id='9da381c4'/>
<parameter type-id='8520e5c2'/>
<parameter type-id='cb785ebf'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='a8e5490d'>
<parameter type-id='e43150dc'/>
<parameter type-id='7ae24afe'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='4ddc03f2'>
<parameter type-id='00a3284c'/>
<parameter type-id='46215f17'/>
<parameter type-id='7ccd67c4'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='ee860d47'>
<parameter type-id='00a3284c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='7ccd67c4'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='c627108c'>
<parameter type-id='bb03b42e'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='e70b7b5d'>
<parameter type-id='95fa7ad5'/>
<parameter type-id='eaa32e2f'/>
<parameter type-id='b59d7dce'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='bf8d0a7a'>
<parameter type-id='842aa45c'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='b04f3ba6'>
<parameter type-id='842aa45c'/>
<parameter type-id='7ccd67c4'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='b051336f'>
<parameter type-id='842aa45c'/>
<parameter type-id='80f4b756'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='93248029'>
<parameter type-id='842aa45c'/>
<parameter type-id='75f8dadc'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='b327419f'>
<parameter type-id='842aa45c'/>
<parameter type-id='b59d7dce'/>
<parameter type-id='46215f17'/>
<parameter type-id='8520e5c2'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='b68acd1a'>
<parameter type-id='842aa45c'/>
<parameter type-id='eaa32e2f'/>
<parameter type-id='b59d7dce'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='b2ca371c'>
<parameter type-id='b59d7dce'/>
<parameter type-id='13956559'/>
<parameter type-id='46215f17'/>
<parameter type-id='13956559'/>
<parameter type-id='80f4b756'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='d8a4be53'>
<parameter type-id='b59d7dce'/>
<parameter type-id='46215f17'/>
<return type-id='8a8e5b7a'/>
</function-type>
<function-type id='276427e1'>
<return type-id='95e97e5e'/>
</function-type>
<function-type id='45d970d0'>
<parameter type-id='d06f367d'/>
<parameter type-id='80f4b756'/>
<return type-id='95e97e5e'/>
</function-type>
<function-type id='e7d4536a'>
<parameter type-id='3fe3b181'/>
<parameter type-id='95e97e5e'/>
<return type-id='9da381c4'/>
</function-type>
<function-type id='c38b1c43'>
<parameter type-id='e43150dc'/>
<parameter type-id='473607bc'/>
<return type-id='95e97e5e'/>
</function-type>
<function-type id='c897f965'>
<parameter type-id='e43150dc'/>
<parameter type-id='79831602'/>
<return type-id='9da381c4'/>
</function-type>
<function-type id='93654c1b'>
<parameter type-id='95fa7ad5'/>
<return type-id='95e97e5e'/>
</function-type>
<function-type id='5bd21438'>
<parameter type-id='80f4b756'/>
<return type-id='e43150dc'/>
</function-type>
<function-type id='d9548413'>
<parameter type-id='3fe3b181'/>
<return type-id='e43150dc'/>
</function-type>
<function-type id='9aab24e7'>
<parameter type-id='1c1a127e'/>
<parameter type-id='b59d7dce'/>
<parameter type-id='46215f17'/>
<return type-id='00a3284c'/>
</function-type>
<function-type id='9ad000b0'>
<parameter type-id='e43150dc'/>
<return type-id='bb03b42e'/>
</function-type>
<function-type id='fae42973'>
<parameter type-id='842aa45c'/>
<return type-id='95fa7ad5'/>
</function-type>
<function-type id='ae321026'>
<parameter type-id='80f4b756'/>
<return type-id='ca2bd886'/>
</function-type>
<function-type id='56745597'>
<parameter type-id='7ccd67c4'/>
<parameter type-id='7ccd67c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='702f5928'>
<parameter type-id='242a6a85'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='48438280'>
<parameter type-id='80f4b756'/>
<parameter type-id='b59d7dce'/>
<parameter type-id='46215f17'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='831e8a38'>
<parameter type-id='b2dd97f6'/>
<parameter type-id='b59d7dce'/>
<parameter type-id='46215f17'/>
<parameter type-id='505bed1a'/>
<parameter type-id='8520e5c2'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='82031021'>
<parameter type-id='cad7737f'/>
<parameter type-id='b59d7dce'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='6c5c6430'>
<parameter type-id='e43150dc'/>
<parameter type-id='3cfca5d7'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='d45b0813'>
<parameter type-id='e43150dc'/>
<parameter type-id='2e154b9e'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='4b964287'>
<parameter type-id='e43150dc'/>
<parameter type-id='80f4b756'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='60c48593'>
<parameter type-id='e43150dc'/>
<parameter type-id='d06f367d'/>
<parameter type-id='80f4b756'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='089fa86e'>
<parameter type-id='e43150dc'/>
<parameter type-id='473607bc'/>
<parameter type-id='4f53328d'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='4ce3665a'>
<parameter type-id='e43150dc'/>
<parameter type-id='473607bc'/>
<parameter type-id='4f53328d'/>
<parameter type-id='7ccd67c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='09bea1ab'>
<parameter type-id='e43150dc'/>
<parameter type-id='473607bc'/>
<parameter type-id='4f53328d'/>
<parameter type-id='505bed1a'/>
<parameter type-id='eaa32e2f'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='12fdaa60'>
<parameter type-id='e43150dc'/>
<parameter type-id='473607bc'/>
<parameter type-id='4f53328d'/>
<parameter type-id='eaa32e2f'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='17db1542'>
<parameter type-id='e43150dc'/>
<parameter type-id='473607bc'/>
<parameter type-id='9da381c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='482551e8'>
<parameter type-id='e43150dc'/>
<parameter type-id='8a8e5b7a'/>
<parameter type-id='80f4b756'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='b8f46b09'>
<parameter type-id='e43150dc'/>
<parameter type-id='842aa45c'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='6f6fd16c'>
<parameter type-id='842aa45c'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='a7693574'>
<parameter type-id='842aa45c'/>
<parameter type-id='7ccd67c4'/>
<parameter type-id='7ccd67c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='ce4abd31'>
<parameter type-id='842aa45c'/>
<parameter type-id='a0f66f05'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='9138853b'>
<parameter type-id='842aa45c'/>
<parameter type-id='242a6a85'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='f99416f7'>
<parameter type-id='842aa45c'/>
<parameter type-id='4f53328d'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='5a584da3'>
<parameter type-id='842aa45c'/>
<parameter type-id='4f53328d'/>
<parameter type-id='9da381c4'/>
<parameter type-id='9da381c4'/>
<parameter type-id='a82ac376'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='41ff4233'>
<parameter type-id='842aa45c'/>
<parameter type-id='a0eb0f08'/>
<parameter type-id='7ccd67c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='aa98d67f'>
<parameter type-id='842aa45c'/>
<parameter type-id='473607bc'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='537f8326'>
<parameter type-id='842aa45c'/>
<parameter type-id='83b6675b'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='f7466529'>
<parameter type-id='842aa45c'/>
<parameter type-id='95e97e5e'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='f746652a'>
<parameter type-id='842aa45c'/>
<parameter type-id='9da381c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='022477e8'>
<parameter type-id='842aa45c'/>
<parameter type-id='9da381c4'/>
<parameter type-id='473607bc'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='771bde2a'>
<parameter type-id='842aa45c'/>
<parameter type-id='95e97e5e'/>
<parameter type-id='9da381c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='8e6f2e7c'>
<parameter type-id='842aa45c'/>
<parameter type-id='9da381c4'/>
<parameter type-id='9da381c4'/>
<parameter type-id='a82ac376'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='5a7c151f'>
<parameter type-id='842aa45c'/>
<parameter type-id='95e97e5e'/>
<parameter type-id='9da381c4'/>
<parameter type-id='9da381c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='bfe5f30b'>
<parameter type-id='842aa45c'/>
<parameter type-id='95e97e5e'/>
<parameter type-id='9da381c4'/>
<parameter type-id='9da381c4'/>
<parameter type-id='7ccd67c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='747d7548'>
<parameter type-id='842aa45c'/>
<parameter type-id='95e97e5e'/>
<parameter type-id='9da381c4'/>
<parameter type-id='9da381c4'/>
<parameter type-id='9da381c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='6e951023'>
<parameter type-id='842aa45c'/>
<parameter type-id='9da381c4'/>
<parameter type-id='95e97e5e'/>
<parameter type-id='8520e5c2'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='27142cf3'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='3f3806d0'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='a0eb0f08'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='384702bc'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='95e97e5e'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='090025e0'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='f103ba13'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='a82ac376'/>
<parameter type-id='9da381c4'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='131240a2'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='cafa9357'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='86398cdb'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='a0eb0f08'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='34703ded'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='95e97e5e'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='30733944'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='531adabf'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='a0eb0f08'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='fefdd12c'>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='842aa45c'/>
<parameter type-id='a0eb0f08'/>
<parameter type-id='a0eb0f08'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='744a836c'>
<parameter type-id='842aa45c'/>
<parameter type-id='b59d7dce'/>
<parameter type-id='46215f17'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='b7645112'>
<parameter type-id='b59d7dce'/>
<parameter type-id='46215f17'/>
<parameter type-id='95e97e5e'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='056ffe2d'>
<parameter type-id='b59d7dce'/>
<parameter type-id='8520e5c2'/>
<parameter type-id='a0eb0f08'/>
<return type-id='842aa45c'/>
</function-type>
<function-type id='410d031a'>
<parameter type-id='d06f367d'/>
<return type-id='b59d7dce'/>
</function-type>
<function-type id='dd38a149'>
<parameter type-id='242a6a85'/>
<return type-id='48b5725f'/>
</function-type>
<function-type id='d76c8d91'>
<parameter type-id='e43150dc'/>
<return type-id='48b5725f'/>
</function-type>
<function-type id='f54dc269'>
<parameter type-id='00a3284c'/>
<return type-id='48b5725f'/>
</function-type>
<function-type id='51c72013'>
<parameter type-id='bb03b42e'/>
<return type-id='48b5725f'/>
</function-type>
<function-type id='873e2b87'>
<parameter type-id='ca2bd886'/>
<return type-id='48b5725f'/>
</function-type>
<function-type id='37635399'>
<parameter type-id='842aa45c'/>
<return type-id='48b5725f'/>
</function-type>
</abi-instr>
</abi-corpus>
