%% The benchmark's calls, from one Erlang node to a gen_server on another. Prints a line a sample.
-module(erlang_cases).
-behaviour(gen_server).
-export([main/1, init/1, handle_call/3, handle_cast/2]).

-define(MANY, 200000).
-define(FEW, 5000).
-define(SAMPLES, 7).
-define(LONG_QUEUE, {message_queue_data, off_heap}).

init(Total) -> {ok, Total}.
handle_call({add, N}, _From, Total) -> {reply, Total + N, Total + N}.
handle_cast(_Message, Total) -> {noreply, Total}.

main([Case]) ->
    process_flag(message_queue_data, off_heap),
    {ok, Peer, Node} = peer:start_link(#{name => server, host => "127.0.0.1",
                                         args => ["-pa", filename:dirname(code:which(?MODULE))]}),
    {ok, Counter} = erpc:call(Node, gen_server, start, [?MODULE, 0, [{spawn_opt, [?LONG_QUEUE]}]]),
    measure(fun() when Case =:= calls_together -> together(Counter);
               () when Case =:= calls_serial -> serial(Counter);
               () when Case =:= ping_pong_remote -> ping_pong(Node) end),
    peer:stop(Peer),
    halt().

measure(Case) ->
    Case(), % To warm up.
    [io:format("sample ~s ~f~n", [Name, Rate]) || _ <- lists:seq(1, ?SAMPLES), {Name, Rate} <- Case()].

%% Plain messages, as a monitor for each request would double the traffic.
together(Counter) ->
    First = gen_server:call(Counter, {add, 0}),
    Tag = make_ref(),
    {Seconds, Last} = timed(fun() ->
        [Counter ! {'$gen_call', {self(), Tag}, {add, 1}} || _ <- lists:seq(1, ?MANY)],
        lists:last([receive {Tag, Total} -> Total end || _ <- lists:seq(1, ?MANY)])
    end),
    Last = First + ?MANY,
    [{calls_together, ?MANY / Seconds}].

serial(Counter) ->
    First = gen_server:call(Counter, {add, 0}),
    {Times, Totals} = lists:unzip(
        [timed(fun() -> gen_server:call(Counter, {add, 1}, infinity) end) || _ <- lists:seq(1, ?FEW)]),
    Totals = lists:seq(First + 1, First + ?FEW),
    Sorted = lists:sort(Times),
    [{calls_serial, ?FEW / lists:sum(Times)},
     {calls_serial_p50, 1 / lists:nth(?FEW div 2 + 1, Sorted)},
     {calls_serial_p99, 1 / lists:nth(?FEW * 99 div 100 + 1, Sorted)}].

ping_pong(Node) ->
    {Seconds, 40000} = timed(fun() -> erlang_talk:ping_pong(self(), Node), receive Pings -> Pings end end),
    [{ping_pong_remote, 1 / Seconds}].

timed(Body) ->
    Start = erlang:monotonic_time(nanosecond),
    Result = Body(),
    {(erlang:monotonic_time(nanosecond) - Start) / 1.0e9, Result}.
