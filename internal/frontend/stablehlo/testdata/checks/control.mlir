// Recursion is the one kind of call that is not inlined.
func.func private @factorial(%n: tensor<i32>) -> tensor<i32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %more = stablehlo.compare GT, %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %result = "stablehlo.if"(%more) ({
    %less = stablehlo.subtract %n, %one : tensor<i32>
    %rest = func.call @factorial(%less) : (tensor<i32>) -> tensor<i32>
    %product = stablehlo.multiply %n, %rest : tensor<i32>
    stablehlo.return %product : tensor<i32>
  }, {
    stablehlo.return %one : tensor<i32>
  }) : (tensor<i1>) -> tensor<i32>
  return %result : tensor<i32>
}

func.func @recursion() {
  %n = stablehlo.constant dense<6> : tensor<i32>
  %result = call @factorial(%n) : (tensor<i32>) -> tensor<i32>
  check.expect_eq_const %result, dense<720> : tensor<i32>
  return
}

func.func @growing_loop_with_a_tuple_and_a_token() {
  %x = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %limit = stablehlo.constant dense<7> : tensor<i32>
  %token = stablehlo.after_all : !stablehlo.token
  %pair = stablehlo.tuple %token, %limit : tuple<!stablehlo.token, tensor<i32>>
  %0:2 = stablehlo.while(%v = %x, %p = %pair) : tensor<?xi32>, tuple<!stablehlo.token, tensor<i32>>
  cond {
    %size = stablehlo.get_dimension_size %v, dim = 0 : (tensor<?xi32>) -> tensor<i32>
    %most = stablehlo.get_tuple_element %p[1] : (tuple<!stablehlo.token, tensor<i32>>) -> tensor<i32>
    %short = stablehlo.compare LT, %size, %most : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %short : tensor<i1>
  } do {
    %minus = stablehlo.negate %v : tensor<?xi32>
    %twice = stablehlo.concatenate %v, %minus, dim = 0 : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
    stablehlo.return %twice, %p : tensor<?xi32>, tuple<!stablehlo.token, tensor<i32>>
  }
  check.expect_eq_const %0#0, dense<[1, 2, -1, -2, -1, -2, 1, 2]> : tensor<8xi32>
  return
}

func.func @branch_in_a_scalar_body() {
  %x = stablehlo.constant dense<[0, 1, -4, 9]> : tensor<4xi32>
  %y = "stablehlo.map"(%x) ({
  ^bb0(%i: tensor<i32>):
    %chosen = "stablehlo.case"(%i) ({
      %ten = stablehlo.constant dense<10> : tensor<i32>
      stablehlo.return %ten : tensor<i32>
    }, {
      stablehlo.return %i : tensor<i32>
    }, {
      %minus = stablehlo.negate %i : tensor<i32>
      stablehlo.return %minus : tensor<i32>
    }) : (tensor<i32>) -> tensor<i32>
    stablehlo.return %chosen : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<4xi32>) -> tensor<4xi32>
  check.expect_eq_const %y, dense<[10, 1, 4, -9]> : tensor<4xi32>
  return
}
