package stablehlo

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func specialRules() table {
	primitive := func(op hlo.Op) rule { return unary(func(x term) term { return x.apply(op) }) }
	binary := func(f func(x, y term) term) rule {
		return single(2, func(n *node) *hlo.Value {
			return f(n.term(n.args[0]).widened(), n.term(n.args[1]).widened()).narrowed(n.args[0].DType).Value
		}).on(dtype.Float)
	}
	t := table{
		"chlo.erf":        primitive(hlo.Erf),
		"chlo.erfc":       primitive(hlo.Erfc),
		"chlo.tan":        primitive(hlo.Tan),
		"chlo.acos":       function(inverse(acos)),
		"chlo.acosh":      function(inverse(acosh)),
		"chlo.asin":       function(inverse(asin)),
		"chlo.asinh":      function(inverse(asinh)),
		"chlo.atan":       function(inverse(atan)),
		"chlo.atanh":      function(inverse(atanh)),
		"chlo.cosh":       function(cosh),
		"chlo.sinh":       function(sinh),
		"chlo.erf_inv":    function(erfInverse).on(dtype.Float),
		"chlo.bessel_i1e": function(besselI1e).on(dtype.Float),
		"chlo.lgamma":     function(lgamma).on(dtype.Float),
		"chlo.digamma":    function(digamma).on(dtype.Float),
		"chlo.polygamma":  binary(polygamma),
		"chlo.zeta":       binary(zeta),
	}
	// JAX exports the ops that XLA has and StableHLO lacks as custom calls.
	for _, name := range []string{"acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh", "tan"} {
		t["@mhlo."+name] = t["chlo."+name]
	}
	return t
}

// erfInverse refines Winitzki's estimate, which has about three digits, by Halley's method.
func erfInverse(x term) term {
	const fit = 0.147
	a := x.abs()
	logarithm := a.neg().log1p().plus(a.log1p())
	middle := logarithm.times(0.5).plus(2 / (math.Pi * fit))
	y := middle.times(middle).minus(logarithm.over(fit)).sqrt().minus(middle).sqrt()
	y = a.below(0.1).choose(a.times(math.SqrtPi/2), y) // where the estimate cancels
	for range 1 + x.DType.Bits()/32 {
		excess := a.below(0.5).choose(y.apply(hlo.Erf).minus(a), a.from(1).minus(y.apply(hlo.Erfc)))
		step := excess.times(y.times(y).exp()).times(math.SqrtPi / 2)
		y = y.minus(step.over(y.times(step).plus(1)))
	}
	return a.equals(1).choose(math.Inf(1), y).signedAs(x)
}

// besselI1e is exp(-|x|)·I₁(x).
func besselI1e(x term) term {
	near, far := besselNear, besselFar
	if x.DType == dtype.F32 {
		near, far = near[:17], far[:7]
	}
	a := x.abs()
	return a.atMost(8).choose(chebyshev(a.times(0.5).minus(2), near).times(a), chebyshev(a.under(32).minus(2), far).over(a.sqrt())).signedAs(x)
}

// chebyshev sums a series at the point t/2, by Clenshaw's recurrence. The first coefficient counts half.
func chebyshev(t term, coefficients []float64) term {
	b0, b1, b2 := t.constant(0), t.constant(0), t.constant(0)
	for i := len(coefficients) - 1; i >= 0; i-- {
		b0, b1, b2 = t.times(b0).minus(b1).plus(coefficients[i]), b0, b1
	}
	return b0.minus(b2).times(0.5)
}

// The Chebyshev series of exp(-x)·I₁(x)/x in x/4 - 1, for x up to 8, and of exp(-x)·I₁(x)·√x in 16/x - 1, beyond.
var (
	besselNear = []float64{
		0.25258718644363365, -0.17641651835783406, 0.1026436586898471, -0.05294598120809499, 0.024726449030626516,
		-0.010564084894626197, 0.004156422944312888, -0.0015135724506312532, 0.0005122859561685758, -0.00016176081582589674,
		4.781565107550054e-05, -1.3273163656039436e-05, 3.4702513081376785e-06, -8.568720264695455e-07, 2.0032947535521353e-07,
		-4.445059128796328e-08, 9.381537386495773e-09, -1.8872497517228294e-09, 3.625590281552117e-10, -6.663489723502027e-11,
		1.1736186298890901e-11, -1.9839743977649436e-12, 3.223793365945575e-13, -5.042185504727912e-14, 7.600684294735408e-15,
		-1.1055969477353862e-15, 1.5536319577362005e-16, -2.111421214358166e-17, 2.7779141127610464e-18,
	}
	besselFar = []float64{
		0.7785762350182801, -0.009761097491361469, -0.00011058893876262371, -3.882564808877691e-06, -2.512236237870209e-07,
		-2.6314688468895196e-08, -3.835380385964237e-09, -5.589743462196584e-10, -1.8974958123505413e-11, 3.2526035830154884e-11,
		1.4125807436613782e-11, 2.0356285441470896e-12, -7.198551776245908e-13, -4.0835511110921974e-13, -2.1015418427726643e-14,
		4.272440016711951e-14, 1.0420276984128802e-14, -3.8144030724370075e-15, -1.8803547755107825e-15, 3.3082023109209285e-16,
		2.96262899764595e-16, -3.209525921993424e-17, -4.6503053684893586e-17, 4.414348323071708e-18, 7.517296310842105e-18,
	}
)
