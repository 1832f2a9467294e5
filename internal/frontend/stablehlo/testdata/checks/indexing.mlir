func.func @reads_are_clamped() {
  %x = stablehlo.constant dense<[10, 11, 12, 13]> : tensor<4xi32>
  %at = stablehlo.constant dense<[-9223372036854775808, 1, 3, 9223372036854775807]> : tensor<4xi64>
  %y = "stablehlo.gather"(%x, %at) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 2>}> : (tensor<4xi32>, tensor<4xi64>) -> tensor<4x2xi32>
  check.expect_eq_const %y, dense<[[10, 11], [11, 12], [12, 13], [12, 13]]> : tensor<4x2xi32>
  %far = stablehlo.constant dense<18446744073709551615> : tensor<ui64>
  %z = stablehlo.dynamic_slice %x, %far, sizes = [3] : (tensor<4xi32>, tensor<ui64>) -> tensor<3xi32>
  check.expect_eq_const %z, dense<[11, 12, 13]> : tensor<3xi32>
  return
}

func.func @updates_outside_are_skipped() {
  %x = stablehlo.constant dense<0> : tensor<4xi32>
  %at = stablehlo.constant dense<[-1, 3, 9223372036854775807]> : tensor<3xi64>
  %updates = stablehlo.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
  %y = "stablehlo.scatter"(%x, %at, %updates) ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    stablehlo.return %new : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<4xi32>, tensor<3xi64>, tensor<3x2xi32>) -> tensor<4xi32>
  check.expect_eq_const %y, dense<[2, 0, 0, 3]> : tensor<4xi32>
  return
}

// The greatest score at each place, and whose it is: neither result can be scattered by itself.
func.func @scatter_of_dependent_inputs() {
  %best = stablehlo.constant dense<0.0> : tensor<3xf32>
  %nobody = stablehlo.constant dense<-1> : tensor<3xi32>
  %at = stablehlo.constant dense<[2, 0, 2, 3, 2]> : tensor<5xi32>
  %scores = stablehlo.constant dense<[1.0, 2.0, 5.0, 9.0, 3.0]> : tensor<5xf32>
  %who = stablehlo.iota dim = 0 : tensor<5xi32>
  %y:2 = "stablehlo.scatter"(%best, %nobody, %at, %scores, %who) ({
  ^bb0(%a: tensor<f32>, %i: tensor<i32>, %b: tensor<f32>, %j: tensor<i32>):
    %wins = stablehlo.compare GT, %b, %a : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %score = stablehlo.maximum %a, %b : tensor<f32>
    %winner = stablehlo.select %wins, %j, %i : tensor<i1>, tensor<i32>
    stablehlo.return %score, %winner : tensor<f32>, tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<3xf32>, tensor<3xi32>, tensor<5xi32>, tensor<5xf32>, tensor<5xi32>) -> (tensor<3xf32>, tensor<3xi32>)
  check.expect_eq_const %y#0, dense<[2.0, 0.0, 5.0]> : tensor<3xf32>
  check.expect_eq_const %y#1, dense<[1, -1, 2]> : tensor<3xi32>
  return
}

// Padding holds the initial value, which counts once more for each window.
func.func @windows_from_a_value_that_is_no_identity() {
  %x = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi8>
  %hundred = stablehlo.constant dense<100> : tensor<i8>
  %y = "stablehlo.reduce_window"(%x, %hundred) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {window_dimensions = array<i64: 3>, padding = dense<[[2, 0]]> : tensor<1x2xi64>} : (tensor<3xi8>, tensor<i8>) -> tensor<3xi32>
  check.expect_eq_const %y, dense<[301, 203, 106]> : tensor<3xi32>
  return
}

func.func @sizes_from_constants() {
  %x = stablehlo.constant dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi32>
  %half = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %one = stablehlo.constant dense<1> : tensor<2xi32>
  %shape = stablehlo.add %half, %one : tensor<2xi32>
  %y = stablehlo.dynamic_reshape %x, %shape : (tensor<6xi32>, tensor<2xi32>) -> tensor<?x?xi32>
  %z = stablehlo.real_dynamic_slice %y, %one, %shape, %one : (tensor<?x?xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x?xi32>
  check.expect_eq_const %z, dense<[[5, 6]]> : tensor<1x2xi32>
  return
}
