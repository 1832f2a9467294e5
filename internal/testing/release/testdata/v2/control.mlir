// The host program: a loop, a branch, recursion, an import, and arithmetic on scalars.
func.func @main(%x: tensor<3xf32>, %n: tensor<i32>) -> tensor<3xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<3xf32> cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %odd = stablehlo.and %i, %one : tensor<i32>
    %z = "stablehlo.case"(%odd) ({
      %turned = stablehlo.custom_call @reverse(%y) : (tensor<3xf32>) -> tensor<3xf32>
      stablehlo.return %turned : tensor<3xf32>
    }, {
      %more = stablehlo.add %y, %x : tensor<3xf32>
      stablehlo.return %more : tensor<3xf32>
    }) : (tensor<i32>) -> tensor<3xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %z : tensor<i32>, tensor<3xf32>
  }
  return %r#1 : tensor<3xf32>
}

func.func @factorial(%n: tensor<i64>) -> tensor<i64> {
  %one = stablehlo.constant dense<1> : tensor<i64>
  %done = stablehlo.compare LE, %n, %one : (tensor<i64>, tensor<i64>) -> tensor<i1>
  %r = "stablehlo.if"(%done) ({
    stablehlo.return %one : tensor<i64>
  }, {
    %m = stablehlo.subtract %n, %one : tensor<i64>
    %f = func.call @factorial(%m) : (tensor<i64>) -> tensor<i64>
    %p = stablehlo.multiply %n, %f : tensor<i64>
    stablehlo.return %p : tensor<i64>
  }) : (tensor<i1>) -> tensor<i64>
  return %r : tensor<i64>
}

func.func @scalars(%a: tensor<i32>, %b: tensor<i32>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i8>) {
  %div = stablehlo.divide %a, %b : tensor<i32>
  %rem = stablehlo.remainder %a, %b : tensor<i32>
  %min = stablehlo.minimum %a, %b : tensor<i32>
  %max = stablehlo.maximum %a, %b : tensor<i32>
  %or = stablehlo.or %a, %b : tensor<i32>
  %xor = stablehlo.xor %a, %b : tensor<i32>
  %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %either = stablehlo.select %less, %or, %xor : tensor<i1>, tensor<i32>
  %byte = stablehlo.convert %a : (tensor<i32>) -> tensor<i8>
  return %div, %rem, %min, %max, %either, %byte : tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i8>
}
