package fleet

// JudgeWithBreadth is Judge, with small fleets cut up as large ones are.
func (f *Fleet) JudgeWithBreadth(options Options, breadth int) (*Report, error) {
	return f.judge(options, breadth)
}

// Asked returns how many pairs were put to package pair.
func (r *Report) Asked() int { return r.judgement.Asked() }
