import os,time,resource,cProfile,pstats
from tests.insights.conftest import *
def test_p(past):
    from random import Random
    from tests.insights.past import asking as rq, ADMIN
    from apps.insights.history.recording import Call
    from apps.insights.what_if import recording, answering, asking
    from tests.support.governance import create,set_slots
    set_slots(ADMIN,'llm',10); create(ADMIN,'quota',id='q',user='*',limit=10**8,period='MONTH'); create(ADMIN,'budget',id='b',tenant='*',resource='llm',limit='1000000')
    w=past.world(past.now-3600_000); r=Random(1); at=w.now
    for i in range(5000):
        at+=r.expovariate(1/100); Call(w,r.choice(['acme','globex']),rq('llm',userId=f'u{i%50}',idempotencyKey=str(i)),r.randint(200,1600)).ask_at(int(at))
    past.store(w); del w
    import gc; gc.collect()
    q=asking.question(ADMIN,None,None)
    def timed(n):
        a=time.process_time(); x=answering.answer(q,None,lambda p:None); print('\nCPU',n,time.process_time()-a)
    timed('plain'); gc.disable(); timed('nogc')
    p=cProfile.Profile(time.process_time) if 0 else cProfile.Profile(); p.enable(); answering.answer(q,None,lambda p:None); p.disable(); pstats.Stats(p).sort_stats('cumtime').print_stats(55)
