// All in the generic form, with MHLO's names, its old attributes and a resource.
#here = loc("model.py":1:2)
"builtin.module"() <{sym_name = "old"}> ({
  "func.func"() <{function_type = () -> (), sym_name = "main"}> ({
    %x = "mhlo.constant"() {value = dense_resource<input> : tensor<1x3x1xf32>} : () -> tensor<1x3x1xf32> loc(#here)
    %w = "mhlo.constant"() {value = dense<"0x0000803F00002041"> : tensor<2x1x1xf32>} : () -> tensor<2x1x1xf32>
    %y = "mhlo.convolution"(%x, %w) {batch_group_count = 1 : i64, feature_group_count = 1 : i64,
      dimension_numbers = #mhlo.conv<raw input_batch_dimension = 0, input_feature_dimension = 2, input_spatial_dimensions = [1],
        kernel_input_feature_dimension = 1, kernel_output_feature_dimension = 2, kernel_spatial_dimensions = [0],
        output_batch_dimension = 0, output_feature_dimension = 2, output_spatial_dimensions = [1]>,
      padding = dense<[[0, 1]]> : tensor<1x2xi64>, window_reversal = dense<true> : tensor<1xi1>, mhlo.sharding = "{replicated}",
      unknown = #some.thing<(a) -> {b = "}"}>} : (tensor<1x3x1xf32>, tensor<2x1x1xf32>) -> tensor<1x3x1xf32> loc(callsite("f"(#here) at #later))
    "check.expect_eq_const"(%y) {value = dense<[[[12.0], [23.0], [30.0]]]> : tensor<1x3x1xf32>} : (tensor<1x3x1xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
#later = loc(unknown)

{-#
  dialect_resources: {
    builtin: {
      input: "0x040000000000803F0000004000004040"
    }
  }
#-}

// -----

func.func @main() {
  %packed = stablehlo.constant dense<"0x0501"> : tensor<9xi1>
  check.expect_eq_const %packed, dense<[true, false, true, false, false, false, false, false, true]> : tensor<9xi1>
  %x = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %y = stablehlo.constant dense<[10, 20]> : tensor<2xi32>
  %sum = chlo.broadcast_add %x, %y {broadcast_dimensions = array<i64: 0>} : (tensor<2x2xi32>, tensor<2xi32>) -> tensor<2x2xi32>
  check.expect_eq_const %sum, dense<[[11, 12], [23, 24]]> : tensor<2x2xi32>
  %product = stablehlo.dot %x, %y, precision = [DEFAULT, DEFAULT] : (tensor<2x2xi32>, tensor<2xi32>) -> tensor<2xi32>
  check.expect_eq_const %product, dense<[50, 110]> : tensor<2xi32>
  return
}
